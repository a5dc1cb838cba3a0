OD_ELEMENTWISE(sign, positive, other) { return sign > 0 ? positive : other; }
