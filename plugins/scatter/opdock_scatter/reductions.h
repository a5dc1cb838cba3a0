/* In the order of REDUCTIONS in operators.py. */
#pragma once

enum { UPDATE, ADD, SUB, MUL, MAX, MIN };
