/* A library that is no part of any plugin. */
int outside_next(int x) { return x + 1; }
