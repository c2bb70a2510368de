/* Writes a launch as the JSON that cases/traces/records.py reads. */
#include <inttypes.h>

#include "dispatch.h"
#include "launch.h"

static void add_sizes(Text* json, const char* name, const size_t* sizes, cl_uint count)
{
    text_print(json, ",\"%s\":[", name);
    for (cl_uint axis = 0; sizes && axis < count; axis++)
        text_print(json, "%s%zu", axis ? "," : "", sizes[axis]);
    text_print(json, "]");
}

static void add_device(Text* json, cl_device_id device)
{
    char platform_name[1024] = "", name[1024] = "", version[1024] = "";
    cl_platform_id platform;
    if (QUERY(clGetDeviceInfo, device, CL_DEVICE_PLATFORM, platform))
        CALL(clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof platform_name - 1, platform_name,
             NULL);
    CALL(clGetDeviceInfo, device, CL_DEVICE_NAME, sizeof name - 1, name, NULL);
    CALL(clGetDeviceInfo, device, CL_DRIVER_VERSION, sizeof version - 1, version, NULL);
    text_print(json, ",\"device\":{\"platform\":");
    text_quote(json, platform_name);
    text_print(json, ",\"name\":");
    text_quote(json, name);
    text_print(json, ",\"driver_version\":");
    text_quote(json, version);
    text_print(json, "}");
}

static void add_place(Text* json, const Argument* argument, const Region* first)
{
    text_print(json, ",\"memory\":%td,\"offset\":%" PRIu64, argument->region - first,
               argument->start - argument->region->start);
}

static void add_argument(Text* json, const Argument* argument, const Region* first)
{
    const Given* given = argument->given;
    switch (argument->kind) {
    case VALUE_ARGUMENT:
        text_print(json, "{\"kind\":\"value\",\"hex\":\"");
        for (size_t byte = 0; byte < given->size; byte++)
            text_print(json, "%02x", (unsigned char)given->value.data[byte]);
        text_print(json, "\"}");
        break;
    case LOCAL_ARGUMENT:
        text_print(json, "{\"kind\":\"local\",\"size\":%zu}", given->size);
        break;
    case SAMPLER_ARGUMENT:
        text_print(json, "{\"kind\":\"sampler\",\"normalised\":%s,\"addressing\":%u,\"filter\":%u}",
                   argument->normalised ? "true" : "false", argument->addressing, argument->filter);
        break;
    case BUFFER_ARGUMENT:
        text_print(json, "{\"kind\":\"buffer\",\"size\":%zu", argument->size);
        add_place(json, argument, first);
        text_print(json, "}");
        break;
    case IMAGE_ARGUMENT:
        text_print(json, "{\"kind\":\"image\",\"type\":\"%s\",\"order\":%u,\"channel_type\":%u",
                   argument->type_name, argument->format.image_channel_order,
                   argument->format.image_channel_data_type);
        add_sizes(json, "extents", argument->extents, argument->extent_count);
        add_place(json, argument, first);
        text_print(json, "}");
        break;
    }
}

Text describe_launch(const Recording* recording)
{
    const Launch* launch = recording->launch;
    Text json = {0};
    text_print(&json, "\"kernel\":");
    text_quote(&json, launch->kernel->name);
    add_device(&json, recording->device);
    add_sizes(&json, "global_size", launch->global_size, launch->dimensions);
    add_sizes(&json, "local_size", launch->local_size, launch->dimensions);
    add_sizes(&json, "global_offset", launch->offset, launch->dimensions);
    text_print(&json, ",\"arguments\":[");
    for (cl_uint index = 0; index < launch->kernel->count; index++) {
        text_print(&json, "%s", index ? "," : "");
        add_argument(&json, &recording->arguments[index], recording->regions);
    }
    text_print(&json, "]");
    return json;
}
