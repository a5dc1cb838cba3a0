OD_ELEMENTWISE(a, b) { return a + (b - a) * params->weight.f32 + params->bias.f32; }
