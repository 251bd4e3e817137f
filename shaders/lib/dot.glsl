// OpSDot on packed bytes, spelt out for compilers that lack GL_EXT_integer_dot_product.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019],
                  id = 4450) int packed_dot(uint a, uint b, spirv_literal int format);
