/* Records one launch: waits for its turn, copies its memory, runs it, and copies that again. */
#include <stdlib.h>
#include <string.h>

#include "digest.h"
#include "dispatch.h"
#include "events.h"
#include "misses.h"
#include "storing.h"

/* What a kernel can reach besides its arguments. */
static const char* hidden_state(const Recording* recording)
{
    const Kernel* kernel = recording->launch->kernel;
    /* Only an option selects a version of the language that has either. */
    const char* options = text_string(&kernel->origin->options);
    if (!strstr(options, "-cl-std=") || strstr(options, "-cl-std=CL1"))
        return NULL;
    const char* source = text_string(&kernel->origin->source);
    if (strstr(source, "get_default_queue"))
        return "its program launches kernels from the device";
    /* Intel's runtime counts constants and strings among the variables. */
    if (strstr(source, "const") || strchr(source, '"'))
        return NULL;
    size_t bytes = 0;
    CALL(clGetProgramBuildInfo, kernel->program, recording->device,
         CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, sizeof bytes, &bytes, NULL);
    return bytes ? "its program has global variables, which cannot be read" : NULL;
}

static const char* examine(Recording* recording)
{
    const Launch* launch = recording->launch;
    if (launch->kernel->problem)
        return launch->kernel->problem;
    recording->arguments = calloc(launch->kernel->count + 1, sizeof *recording->arguments);
    recording->regions = calloc(launch->kernel->count + 1, sizeof *recording->regions);
    if (!recording->arguments || !recording->regions)
        return NO_MEMORY;
    if (!QUERY(clGetCommandQueueInfo, launch->queue, CL_QUEUE_CONTEXT, recording->context)
        || !QUERY(clGetCommandQueueInfo, launch->queue, CL_QUEUE_DEVICE, recording->device))
        return "the driver did not describe its queue";
    const char* problem = describe_arguments(recording);
    problem = problem ? problem : hidden_state(recording);
    return problem ? problem : find_regions(recording);
}

static uint64_t region_bytes(const Recording* recording)
{
    uint64_t bytes = 0;
    for (size_t index = 0; index < recording->region_count; index++)
        bytes += recording->regions[index].end - recording->regions[index].start;
    return bytes;
}

static const char* copy_inputs(Recording* recording)
{
    const Launch* launch = recording->launch;
    const char* problem = NULL;
    for (cl_uint index = 0; !problem && launch->waits && index < launch->wait_count; index++)
        problem = await_event(launch->waits[index]);
    if (problem || (problem = await_queue(launch->queue)))
        return problem;
    const cl_command_queue own =
        CALL(clCreateCommandQueue, recording->context, recording->device, 0, NULL);
    /* Intel's runtime makes none once the program has released its context. */
    recording->reading_queue = own ? own : launch->queue;
    return read_regions(recording, false);
}

static uint64_t digest_inputs(const Recording* recording, const Text* description)
{
    uint64_t digest = digest_bytes(recording->launch->digest, description->data, description->size);
    for (size_t index = 0; index < recording->region_count; index++) {
        const Region* region = &recording->regions[index];
        digest = digest_bytes(digest, region->before, region->end - region->start);
    }
    return digest;
}

static const char* copy_outputs(Recording* recording)
{
    const char* problem = read_regions(recording, true);
    for (size_t index = 0; !problem && index < recording->region_count; index++) {
        const Region* region = &recording->regions[index];
        /* A trace can give each argument only an image of its own. */
        if (region->has_twin && memcmp(region->before, region->after, region->end - region->start))
            problem = "it writes an image that it takes twice";
    }
    return problem;
}

static const char* run(const Launch* launch, cl_int* status)
{
    const uint64_t mark = mark_running(launch->kernel->name);
    cl_event own = NULL, *event = launch->event ? launch->event : &own;
    *status = enqueue(launch, event);
    const char* problem = *status == CL_SUCCESS ? await_event(*event) : "the driver refused it";
    if (own && *status == CL_SUCCESS)
        REAL(clReleaseEvent, own)(own);
    mark_ended(mark);
    return problem;
}

static void free_recording(Recording* recording)
{
    if (recording->reading_queue && recording->reading_queue != recording->launch->queue)
        REAL(clReleaseCommandQueue, recording->reading_queue)(recording->reading_queue);
    for (size_t index = 0; index < recording->region_count; index++) {
        free(recording->regions[index].before);
        free(recording->regions[index].after);
    }
    free(recording->regions);
    free(recording->arguments);
}

const char* record_launch(const Launch* launch, cl_int* status)
{
    Recording recording = {.launch = launch};
    Digests digests = {.kernel = launch->kernel->digest, .launch = launch->digest};
    Text description = {0};
    const char* problem = examine(&recording);
    problem = problem ? problem : refusal_to_store(digests, region_bytes(&recording));
    problem = problem ? problem : copy_inputs(&recording);
    if (!problem) {
        description = describe_launch(&recording);
        digests.inputs = digest_inputs(&recording, &description);
        problem = refusal_to_store(digests, 0);
    }
    if (problem) {
        *status = enqueue(launch, launch->event);
    } else {
        problem = run(launch, status);
        problem = problem ? problem : copy_outputs(&recording);
        problem = problem ? problem : store_launch(&recording, digests, &description);
    }
    text_free(&description);
    free_recording(&recording);
    return problem;
}
