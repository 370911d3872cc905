// Clang's support for CUDA includes this header of cuRAND's, which may not be installed.
