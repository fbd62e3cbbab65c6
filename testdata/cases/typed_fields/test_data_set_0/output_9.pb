
B	y_float16Jÿûÿ{