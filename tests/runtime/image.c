// The device image of a server executable. The runtime must add the zero that ends it.
__asm__(".pushsection .rodata\n"
        ".globl kenaz_device_image, kenaz_device_image_end\n"
        "kenaz_device_image: .ascii \"mock\"\n"
        "kenaz_device_image_end: .asciz \"and what follows\"\n"
        ".popsection");
