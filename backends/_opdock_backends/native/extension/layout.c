#include "layout.h"

static void sort_by_memory(joint_layout *layout) {
  for (int index = 0; index < layout->rank; index++) {
    joint_axis axis = layout->axes[index];
    if (axis.strides[0] < 0)
      for (int operand = 0; operand < layout->count; operand++) {
        layout->data[operand] += (axis.extent - 1) * axis.strides[operand];
        axis.strides[operand] = -axis.strides[operand];
      }
    int place = index;
    for (; place > 0 && layout->axes[place - 1].strides[0] < axis.strides[0]; place--)
      layout->axes[place] = layout->axes[place - 1];
    layout->axes[place] = axis;
  }
}

static void merge_neighbours(joint_layout *layout) {
  int rank = layout->rank ? 1 : 0;
  for (int index = 1; index < layout->rank; index++) {
    joint_axis inner = layout->axes[index];
    const joint_axis *outer = &layout->axes[rank - 1];
    bool continues = true;
    for (int operand = 0; operand < layout->count; operand++)
      continues &= outer->strides[operand] == inner.strides[operand] * inner.extent;
    if (continues) inner.extent *= layout->axes[--rank].extent;
    layout->axes[rank++] = inner;
  }
  layout->rank = rank;
}

void layout_join(joint_layout *layout, const od_tensor *const *operands, int count,
                 bool any_order) {
  const od_tensor *leader = operands[0];
  layout->count = count;
  layout->rank = 0;
  for (int operand = 0; operand < count; operand++) layout->data[operand] = operands[operand]->data;
  for (int index = 0; index < leader->rank; index++) {
    if (leader->shape[index] == 1) continue;
    joint_axis *axis = &layout->axes[layout->rank++];
    axis->extent = leader->shape[index];
    for (int operand = 0; operand < count; operand++) {
      const od_tensor *tensor = operands[operand];
      const int own = index - (leader->rank - tensor->rank);
      axis->strides[operand] = own >= 0 && tensor->shape[own] != 1 ? tensor->strides[own] : 0;
    }
  }
  if (any_order) sort_by_memory(layout);
  merge_neighbours(layout);
}

void layout_squash(od_tensor *tensor, bool any_order) {
  joint_layout layout;
  layout_join(&layout, (const od_tensor *[]){tensor}, 1, any_order && tensor->size);
  if (!layout.rank) layout.axes[layout.rank++] = (joint_axis){1, {tensor->item_size}};
  tensor->data = layout.data[0];
  tensor->rank = layout.rank;
  for (int index = 0; index < layout.rank; index++) {
    tensor->shape[index] = layout.axes[index].extent;
    tensor->strides[index] = layout.axes[index].strides[0];
  }
}

char *layout_address(const od_tensor *tensor, int64_t position) {
  char *address = tensor->data;
  for (int axis = tensor->rank - 1; axis > 0; axis--) {
    address += position % tensor->shape[axis] * tensor->strides[axis];
    position /= tensor->shape[axis];
  }
  return tensor->rank ? address + position * tensor->strides[0] : address;
}

/* Moves a row-major run between a tensor and a contiguous block, in whole rows where it can. */
static void transfer(const od_tensor *tensor, int64_t start, int64_t count, char *block,
                     bool into_block) {
  const int last = tensor->rank - 1, size = tensor->item_size;
  const int64_t width = last >= 0 ? tensor->shape[last] : 1;
  const int64_t height = last >= 1 ? tensor->shape[last - 1] : 1;
  while (count > 0) {
    const int64_t columns = lesser(count, width - start % width);
    const int64_t rows =
        columns < width ? 1 : lesser(count / width, height - start / width % height);
    const tile dense = {block, columns * size, size};
    const tile strided = {layout_address(tensor, start), last >= 1 ? tensor->strides[last - 1] : 0,
                          last >= 0 ? tensor->strides[last] : 0};
    layout_copy_tile(into_block ? dense : strided, into_block ? strided : dense, rows, columns,
                     size, tensor->swapped);
    block += rows * columns * size;
    start += rows * columns;
    count -= rows * columns;
  }
}

const void *layout_read(const od_tensor *tensor, int64_t start, int64_t count, void *block) {
  const int last = tensor->rank - 1;
  if (count > 0 && last >= 0 && tensor->aligned && !tensor->swapped &&
      tensor->strides[last] == tensor->item_size &&
      (last == 0 || start % tensor->shape[last] + count <= tensor->shape[last]))
    return layout_address(tensor, start);
  transfer(tensor, start, count, block, true);
  return block;
}

void layout_write(const od_tensor *tensor, int64_t start, int64_t count, const void *block) {
  transfer(tensor, start, count, (char *)block, false);
}

bool layout_same_view(const od_tensor *a, const od_tensor *b) {
  if (a->data != b->data || a->rank != b->rank || a->item_size != b->item_size ||
      a->swapped != b->swapped)
    return false;
  for (int axis = 0; axis < a->rank; axis++)
    if (a->shape[axis] != b->shape[axis] ||
        (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]))
      return false;
  return true;
}

static void find_bounds(const od_tensor *tensor, intptr_t *low, intptr_t *high) {
  *low = (intptr_t)tensor->data;
  *high = *low + tensor->item_size;
  for (int axis = 0; axis < tensor->rank; axis++) {
    const int64_t reach = (tensor->shape[axis] - 1) * tensor->strides[axis];
    *(reach < 0 ? low : high) += reach;
  }
}

bool layout_surely_apart(const od_tensor *a, const od_tensor *b) {
  intptr_t a_low, a_high, b_low, b_high;
  find_bounds(a, &a_low, &a_high);
  find_bounds(b, &b_low, &b_high);
  return a_high <= b_low || b_high <= a_low;
}

bool layout_surely_distinct(const od_tensor *tensor) {
  if (!tensor->size) return true;
  joint_layout layout;
  layout_join(&layout, &tensor, 1, true);
  int64_t span = tensor->item_size;
  for (int index = layout.rank - 1; index >= 0; index--) {
    if (layout.axes[index].strides[0] < span) return false;
    span += (layout.axes[index].extent - 1) * layout.axes[index].strides[0];
  }
  return true;
}
