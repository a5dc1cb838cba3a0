OD_ELEMENTWISE(x) { return no_such_name; }
