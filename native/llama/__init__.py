"""llama.cpp and mtmd."""
