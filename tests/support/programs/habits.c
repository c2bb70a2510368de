/* Launches that are many, large or held back, and programs that treat their process roughly. */
#include "scenes.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <sys/wait.h>

static void repeats(void)
{
    const cl_kernel changing = add(counting(8, 0), 1), identical = add(counting(4, 0), 0);
    for (int turn = 0; turn < 20; turn++) {
        launch(changing, 8);
        launch(identical, 4);
    }
}

/* With 1 MiB for the trace: one too large, and then more than half of it can hold. */
static void large(void)
{
    launch(add(counting(70000, 0), 1), 70000);
    for (size_t count = 25000; count < 25005; count++)
        launch(add(counting(count, 0), 1), count);
    for (int version = 1; version <= 3; version++) {
        char option[16];
        sprintf(option, "-DVERSION=%d", version);
        const cl_kernel kernel = kernel_of(built(from_source(ADD), option), "add");
        launch(adding(kernel, counting(24000 + version, 0), 1), 1);
    }
}

static void other_queues(void)
{
    const cl_command_queue unordered =
        clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    const cl_mem buffer = counting(8, 0),
                 ballast = clCreateBuffer(context, 0, 64 << 20, NULL, NULL);
    const cl_kernel kernel = add(buffer, 1);
    const int forty = 40;
    const size_t items = 8;
    cl_event filled;
    OK(clEnqueueFillBuffer(queue, ballast, &forty, 4, 0, 64 << 20, 0, NULL, NULL));
    OK(clEnqueueFillBuffer(queue, buffer, &forty, 4, 0, 32, 0, NULL, &filled));
    OK(clEnqueueNDRangeKernel(unordered, kernel, 1, NULL, &items, NULL, 1, &filled, NULL));
    OK(clFlush(queue));
    OK(clFinish(unordered));
}

static void gated(void)
{
    const cl_mem buffer = counting(8, 0);
    const cl_event gate = clCreateUserEvent(context, NULL);
    const size_t items = 2;
    OK(clEnqueueNDRangeKernel(queue, add(buffer, 1), 1, NULL, &items, NULL, 1, &gate, NULL));
    launch(add(buffer, 1), 3);
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    launch(add(buffer, 1), 4);
    print_first(buffer);
}

static atomic_int called_back;

static void launch_back(cl_event event, cl_int status, void* kernel)
{
    (void)event, (void)status;
    launch(kernel, 8);
    called_back = 1;
}

static void callback(void)
{
    cl_event marker;
    OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &marker));
    OK(clSetEventCallback(marker, CL_COMPLETE, launch_back, add(counting(8, 0), 1)));
    OK(clFlush(queue));
    while (!called_back)
        usleep(1000);
}

static void* launch_often(void* kernel)
{
    for (int turn = 0; turn < 10; turn++)
        launch(kernel, 8);
    return NULL;
}

static void threads(void)
{
    const cl_mem buffer = counting(8, 0);
    pthread_t all[4];
    for (int index = 0; index < 4; index++)
        REQUIRE(!pthread_create(&all[index], NULL, launch_often, add(buffer, 1)));
    for (int turn = 0; turn < 5; turn++) {
        const pid_t child = fork();
        if (!child)
            execlp("true", "true", NULL);
        REQUIRE(waitpid(child, NULL, 0) == child);
    }
    for (int index = 0; index < 4; index++)
        pthread_join(all[index], NULL);
    print_first(buffer);
}

/* Its data differs from that of any other process. */
static void own_data(void)
{
    launch_often(add(counting(8, 0), getpid()));
}

static void descriptors(void)
{
    const cl_kernel kernel = add(counting(8, 0), 1);
    launch(kernel, 8);
    const int own = open("own", O_RDWR | O_CREAT, 0600);
    for (int other = 3; other < 64; other++)
        dup2(own, other);
    REQUIRE(!chdir("/") && !clearenv());
    launch(kernel, 8);
}

static void no_room(void)
{
    const cl_mem buffer = counting(1 << 20, 0);
    const cl_kernel kernel = add(buffer, 1);
    launch(add(counting(8, 0), 1), 8);
    REQUIRE(!setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, 1 << 20}));
    launch(kernel, 8);
    print_first(buffer);
}

static void crash(void)
{
    const char* source = "kernel void wild(global int* x, int n) { x[(long)n << 44] = 1; }";
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    launch(adding(kernel_of(built(from_source(source), NULL), "wild"), counting(1, 0), 1), 1);
}

static void linger(void)
{
    puts("ready");
    fflush(stdout);
    sleep(100);
}

int main(int count, char** words)
{
    (void)count;
    const Scene scenes[] = {
        SCENE(repeats),  SCENE(large),   SCENE(other_queues), SCENE(gated),
        SCENE(callback), SCENE(threads), SCENE(own_data),     SCENE(descriptors),
        SCENE(no_room),  SCENE(crash),   SCENE(linger),       {0},
    };
    return play(scenes, words + 1);
}
