/* One pass of a stable radix sort of slots, each with its payload. A group takes one span of the
 * items, tile by tile.
 *
 * `tallies` counts each digit in each span, and `sums` in each block of spans. From those few a
 * group works out where its items go, which saves the launch of a scan. */

/* Single elements are sorted along with their slots; of ROWS, only their places, which the first
 * pass numbers. */
#if ROWS
typedef uint payload_type;
#else
typedef od_type payload_type;

OD_KERNEL void load_payloads(const batch job, global const od_type *updates, const od_view view,
                             global payload_type *payloads) {
  const long item = get_global_id(0);
  if (item < job.count) payloads[item] = updates[od_offset(&view, job.start + item)];
}
#endif

#define DIGIT_BITS 5 /* _DIGIT_BITS in sorting.py */
#define DIGITS (1 << DIGIT_BITS)
#define DIGIT_OF(slot) ((uint)((slot) >> shift) & (DIGITS - 1))
#define SHARE 16       /* items of a tile for each work-item; _SHARE in sorting.py */
#define BLOCK_SPANS 32 /* _BLOCK_SPANS in sorting.py */
#define BLOCKS ((get_num_groups(0) + BLOCK_SPANS - 1) / BLOCK_SPANS)
/* The sums of all passes are zeroed together. */
#define SUM(block, digit) sums[(shift / DIGIT_BITS * BLOCKS + (block)) * DIGITS + (digit)]
#define TILE (SHARE * OD_GROUP_SIZE)
/* A gap after each share, so that work-items that walk their own shares use different banks. */
#define PADDED(index) ((index) + (index) / SHARE)

OD_KERNEL void count_digits(global const slot_type *slots, long count, long span, long shift,
                            global uint *tallies, global uint *sums) {
  /* A counter for each memory bank, so that equal digits do not collide. */
  enum { BANKS = 32 };
  local uint counters[DIGITS * BANKS];
  const uint item = get_local_id(0), start = get_group_id(0) * span, end = min(start + span, count);
  for (uint index = item; index < DIGITS * BANKS; index += OD_GROUP_SIZE) counters[index] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 8
  for (uint index = start + item; index < end; index += OD_GROUP_SIZE)
    atomic_inc(&counters[DIGIT_OF(slots[index]) * BANKS + item % BANKS]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item; digit < DIGITS; digit += OD_GROUP_SIZE) {
    uint sum = 0;
    for (uint bank = 0; bank < BANKS; bank++)
      sum += counters[digit * BANKS + (bank + digit) % BANKS];
    tallies[get_group_id(0) * DIGITS + digit] = sum;
    atomic_add(&SUM(get_group_id(0) / BLOCK_SPANS, digit), sum);
  }
}

/* Each work-item counts the digits of its share of a tile in a column of counters of its own.
 * Summed digit by digit and then column by column, they give every item its rank in the tile. A
 * word holds the counters of two digits, d in its low half and d + DIGITS / 2 in its high half. */
#define COUNTER_ROWS (DIGITS / 2)
#define COUNTER(digit, column) counters[PADDED((digit) % COUNTER_ROWS * OD_GROUP_SIZE + (column))]
#define HALF_OF(digit) ((digit) / COUNTER_ROWS * 16)
#define READ_COUNTER(digit, column) (COUNTER(digit, column) >> HALF_OF(digit) & 0xffff)

OD_KERNEL void reorder(global const slot_type *slots, global const payload_type *payloads,
                       long count, long span, long shift, global const uint *tallies,
                       global const uint *sums, global slot_type *sorted_slots,
                       global payload_type *sorted_payloads) {
  local slot_type tile_slots[PADDED(TILE)];
  local uint counters[PADDED(COUNTER_ROWS * OD_GROUP_SIZE)];
  local ushort order[TILE];
  local uint scratch[OD_SCAN_SCRATCH];
  local uint next[DIGITS];   /* where each digit's next item goes */
  local uint shifts[DIGITS]; /* from a rank in this tile to that place */
  const uint item = get_local_id(0), own = get_group_id(0), blocks = BLOCKS;
  const uint end = min((long)(get_group_id(0) + 1) * span, count);

  for (uint digit = item; digit < DIGITS; digit += OD_GROUP_SIZE) {
    uint total = 0, before = 0;
#pragma unroll 8
    for (uint block = 0; block < blocks; block++) {
      total += SUM(block, digit);
      before += block < own / BLOCK_SPANS ? SUM(block, digit) : 0;
    }
#pragma unroll 8
    for (uint earlier = own - own % BLOCK_SPANS; earlier < own; earlier++)
      before += tallies[earlier * DIGITS + digit];
    shifts[digit] = total;
    next[digit] = before;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint digit = item; digit < DIGITS; digit += OD_GROUP_SIZE) {
    uint place = next[digit];
    for (uint lower = 0; lower < digit; lower++) place += shifts[lower];
    next[digit] = place;
  }

  for (uint start = get_group_id(0) * span; start < end; start += TILE) {
    const uint length = min((uint)TILE, end - start);
    barrier(CLK_LOCAL_MEM_FENCE);
    /* What pads the last tile has the highest digit, and so sorts to its end. */
#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++) {
      const uint index = turn * OD_GROUP_SIZE + item;
      tile_slots[PADDED(index)] = index < length ? slots[start + index] : ~(slot_type)0;
    }
    for (uint row = 0; row < COUNTER_ROWS; row++) COUNTER(row, item) = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    uint marks[SHARE]; /* each item's digit, above its rank among equal digits in this share */
#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++) {
      const uint digit = DIGIT_OF(tile_slots[PADDED(item * SHARE) + turn]);
      marks[turn] = digit << 16 | READ_COUNTER(digit, item);
      COUNTER(digit, item) += 1 << HALF_OF(digit);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint sum = 0, total;
    for (uint word = 0; word < COUNTER_ROWS; word++)
      sum += counters[PADDED(item * COUNTER_ROWS + word)];
    uint before = od_group_scan(sum, scratch, &total);
    before += total << 16; /* the high digits follow all the low ones */
    for (uint word = 0; word < COUNTER_ROWS; word++) {
      const uint tally = counters[PADDED(item * COUNTER_ROWS + word)];
      counters[PADDED(item * COUNTER_ROWS + word)] = before;
      before += tally;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++)
      order[READ_COUNTER(marks[turn] >> 16, item) + (marks[turn] & 0xffff)] = item * SHARE + turn;
    for (uint digit = item; digit < DIGITS; digit += OD_GROUP_SIZE) {
      const uint first = READ_COUNTER(digit, 0);
      shifts[digit] = next[digit] - first;
      next[digit] += (digit + 1 < DIGITS ? READ_COUNTER(digit + 1, 0) : TILE) - first;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    /* All loads come before the stores, so that they are in flight together. */
    payload_type carried[SHARE];
#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++) {
      const uint source = start + min((uint)order[turn * OD_GROUP_SIZE + item], length - 1);
      carried[turn] = ROWS && shift == 0 ? (payload_type)source : payloads[source];
    }
#pragma unroll
    for (uint turn = 0; turn < SHARE; turn++) {
      const uint rank = turn * OD_GROUP_SIZE + item;
      const slot_type slot = tile_slots[PADDED(order[rank])];
      const uint place = shifts[DIGIT_OF(slot)] + rank;
      if (rank < length) {
        sorted_slots[place] = slot;
        sorted_payloads[place] = carried[turn];
      }
    }
  }
}
