"""Model cards, and the CPU and CUDA runtimes behind one Detector interface."""
