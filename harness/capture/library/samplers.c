/* Follows samplers. */
#include "dispatch.h"
#include "objects.h"

static cl_sampler create(cl_context context, cl_uint normalised, cl_uint addressing,
                         cl_uint filter, cl_int* status)
{
    return track(CALL(clCreateSampler, context, normalised, addressing, filter, status),
                 (Object){.kind = SAMPLER});
}

static cl_sampler create_with(cl_context context, const cl_ulong* properties, cl_int* status)
{
    return track(CALL(clCreateSamplerWithProperties, context, properties, status),
                 (Object){.kind = SAMPLER});
}

static cl_int retain(cl_sampler sampler)
{
    note_retain(sampler);
    return REAL(clRetainSampler, sampler)(sampler);
}

static cl_int release(cl_sampler sampler)
{
    note_release(sampler);
    return REAL(clReleaseSampler, sampler)(sampler);
}

const Hook sampler_hooks[] = {
    HOOK(clCreateSampler, create),
    HOOK(clCreateSamplerWithProperties, create_with),
    HOOK(clRetainSampler, retain),
    HOOK(clReleaseSampler, release),
    {0},
};
