Byj
locationoutput_0.binp