// The device image of a server executable. The runtime must add the zero that ends it.
__asm__(".pushsection .rodata\n"
        ".globl kenaz_device_image, kenaz_device_image_end\n"
#ifdef OPENCL
        "kenaz_device_image: .incbin \"device_kernels.cl\"\n"
#else
        "kenaz_device_image: .ascii \"mock\"\n"
#endif
        "kenaz_device_image_end: .asciz \"and what follows\"\n"
        ".popsection");
