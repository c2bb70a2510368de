/* bf16 on the matrix unit: the forms of its instructions, and the terms of their plain stand-in. */

#define TERMS_bf16(chunk) widened_bf16_8(as_ushort8(*(chunk)))

#define IS_WGMMA 1
#if JOIN(IS_, MATRIX_UNIT)
#define FORM_bf16 "k16.f32.bf16.bf16"
#else
#define FORM_bf16 "m16n8k16.row.col.f32.bf16.bf16.f32"
#endif
