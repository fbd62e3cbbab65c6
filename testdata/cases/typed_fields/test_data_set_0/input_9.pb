
*ÿ÷ÿ÷B	x_float16