/* Launches of programs that are made in every way. Its files are in the working folder. */
#include "scenes.h"

static void run(cl_program program, size_t items)
{
    const cl_mem buffer = counting(items, 0);
    launch(adding(kernel_of(program, "add"), buffer, 5), items);
    print_first(buffer);
}

static void save_binary(void)
{
    const cl_program program = built(from_source(ADD), "-DOF_THE_SOURCE");
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    unsigned char* binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    OK(clReleaseProgram(program));
    FILE* file = fopen("binary", "wb");
    REQUIRE(fwrite(binary, size, 1, file) && !fclose(file));
    free(binary);
}

static void run_binary(void)
{
    static unsigned char binary[1 << 22];
    const size_t size = fread(binary, 1, sizeof binary, fopen("binary", "rb"));
    const unsigned char* start = binary;
    run(built(clCreateProgramWithBinary(context, 1, &device, &size, &start, NULL, NULL), ""), 8);
}

static void includes(void)
{
    run(built(from_source("#include \"main.h\"\n"), "-I first -Isecond -I ."), 8);
}

static cl_program compiled(const char* source)
{
    const cl_program program = from_source(source), header = from_source("#define FACTOR 3");
    const char* name = "factor.h";
    OK(clCompileProgram(program, 0, NULL, "-DCOMPILED", 1, &header, &name, NULL, NULL));
    return program;
}

static void linked(void)
{
    const cl_program parts[] = {
        compiled(
            "#include \"factor.h\"\nkernel void add(global int* x, int n) { *x = n * FACTOR; }"),
        compiled("int other(void) { return 1; }"),
    };
    for (cl_uint count = 1; count <= 2; count++)
        run(clLinkProgram(context, 0, NULL, NULL, count, parts, NULL, NULL, NULL), 1);
}

int main(int count, char** words)
{
    (void)count;
    const Scene scenes[] = {
        SCENE(save_binary), SCENE(run_binary), SCENE(includes), SCENE(linked), {0},
    };
    return play(scenes, words + 1);
}
