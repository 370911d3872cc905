// CCCL includes this header of Linux's kernel, and uses nothing from it.
