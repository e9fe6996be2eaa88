#include "model/keeper_protocol.h"

#include "base/json.h"

#include <endian.h>
#include <string.h>

static const struct type type_bind_propagation = ENUM_TYPE("private", "host-to-task", "bidirectional");

#define AT(member) offsetof(struct log_settings, member)
static const struct field log_settings_fields[] = {
    {"AllocDir", NULL, &type_string, AT(alloc_dir)},       {"Task", NULL, &type_string, AT(task)},
    {"Disabled", NULL, &type_bool, AT(disabled)},          {"MaxFiles", NULL, &type_int, AT(max_files)},
    {"MaxFileBytes", NULL, &type_int, AT(max_file_bytes)}, {0},
};
#undef AT
const struct type type_log_settings = STRUCT_TYPE(struct log_settings, log_settings_fields);

#define AT(member) offsetof(struct keeper_bind, member)
static const struct field keeper_bind_fields[] = {
    {"Source", NULL, &type_string, AT(source)},
    {"Target", NULL, &type_string, AT(target)},
    {"ReadOnly", NULL, &type_bool, AT(read_only)},
    {"Optional", NULL, &type_bool, AT(optional)},
    {"Propagation", NULL, &type_bind_propagation, AT(propagation)},
    {0},
};
#undef AT
static const struct type type_keeper_bind = STRUCT_TYPE(struct keeper_bind, keeper_bind_fields);

#define AT(member) offsetof(struct keeper_limits, member)
static const struct field keeper_limits_fields[] = {
    {"CgroupParent", NULL, &type_string, AT(cgroup_parent)},
    {"Cores", NULL, &type_string, AT(cores)},
    {"CpuShares", NULL, &type_int, AT(cpu_shares)},
    {"MemoryBytes", NULL, &type_int, AT(memory_bytes)},
    {"MemoryMaxBytes", NULL, &type_int, AT(memory_max_bytes)},
    {"Pids", NULL, &type_int, AT(pids)},
    {0},
};
#undef AT
static const struct type type_keeper_limits = STRUCT_TYPE(struct keeper_limits, keeper_limits_fields);

#define AT(member) offsetof(struct keeper_place, member)
static const struct field keeper_place_fields[] = {
    {"Root", NULL, &type_string, AT(root)},
    {"WorkDir", NULL, &type_string, AT(work_dir)},
    {"NetworkNamespace", NULL, &type_string, AT(network_namespace)},
    {"Isolated", NULL, &type_bool, AT(isolated)},
    {"PrivatePid", NULL, &type_bool, AT(private_pid)},
    {"PrivateIpc", NULL, &type_bool, AT(private_ipc)},
    {"Capabilities", NULL, &type_uint, AT(capabilities)},
    {"Ambient", NULL, &type_uint, AT(ambient)},
    {0},
};
#undef AT
const struct type type_keeper_place = STRUCT_TYPE(struct keeper_place, keeper_place_fields);

#define AT(member) offsetof(struct keeper_launch, member)
static const struct field keeper_launch_fields[] = {
    {"Argv", NULL, &type_strlist, AT(argv)},
    {"Env", NULL, &type_strlist, AT(env)},
    {"User", NULL, &type_string, AT(user)},
    {"Place", NULL, &type_keeper_place, AT(place)},
    {"Binds", NULL, LIST_OF(&type_keeper_bind), AT(binds)},
    {"NoPivotRoot", NULL, &type_bool, AT(no_pivot_root)},
    {"Limits", NULL, &type_keeper_limits, AT(limits)},
    {0},
};
#undef AT
const struct type type_keeper_launch = STRUCT_TYPE(struct keeper_launch, keeper_launch_fields);

#define AT(member) offsetof(struct keeper_start, member)
static const struct field keeper_start_fields[] = {
    {"Pid", NULL, &type_int, AT(pid)},
    {"Time", NULL, &type_int, AT(time)},
    {"Monotonic", NULL, &type_int, AT(monotonic)},
    {0},
};
#undef AT
const struct type type_keeper_start = STRUCT_TYPE(struct keeper_start, keeper_start_fields);

#define AT(member) offsetof(struct keeper_exit, member)
static const struct field keeper_exit_fields[] = {
    {"Time", NULL, &type_int, AT(time)},        {"Code", NULL, &type_int, AT(code)},
    {"Signal", NULL, &type_int, AT(signal)},    {"OutOfMemory", NULL, &type_bool, AT(out_of_memory)},
    {"Unknown", NULL, &type_bool, AT(unknown)}, {0},
};
#undef AT
const struct type type_keeper_exit = STRUCT_TYPE(struct keeper_exit, keeper_exit_fields);

#define AT(member) offsetof(struct keeper_usage, member)
static const struct field keeper_usage_fields[] = {
    {"CpuUser", NULL, &type_int, AT(cpu_user)},
    {"CpuSystem", NULL, &type_int, AT(cpu_system)},
    {"ThrottledTime", NULL, &type_int, AT(throttled_time)},
    {"ThrottledPeriods", NULL, &type_uint, AT(throttled_periods)},
    {"MemoryRss", NULL, &type_uint, AT(memory_rss)},
    {"MemoryCache", NULL, &type_uint, AT(memory_cache)},
    {"MemorySwap", NULL, &type_uint, AT(memory_swap)},
    {"MemoryUsage", NULL, &type_uint, AT(memory_usage)},
    {"MemoryMaxUsage", NULL, &type_uint, AT(memory_max_usage)},
    {0},
};
#undef AT
static const struct type type_keeper_usage = STRUCT_TYPE(struct keeper_usage, keeper_usage_fields);

#define AT(member) offsetof(struct keeper_message, member)
static const struct field keeper_message_fields[] = {
    {"Version", NULL, &type_int, AT(version)},
    {"Program", NULL, &type_string, AT(program)},
    {"Identity", NULL, &type_string, AT(identity)},
    {"Run", NULL, &type_string, AT(run)},
    {"Launch", NULL, &type_keeper_launch, AT(launch)},
    {"Logs", NULL, &type_log_settings, AT(logs)},
    {"Signal", NULL, &type_int, AT(signal)},
    {"Rows", NULL, &type_int, AT(rows)},
    {"Columns", NULL, &type_int, AT(columns)},
    {"Input", NULL, &type_bool, AT(input)},
    {"Terminal", NULL, &type_bool, AT(terminal)},
    {"Start", NULL, &type_keeper_start, AT(start)},
    {"Exit", NULL, &type_keeper_exit, AT(exit)},
    {"Usage", NULL, POINTER_TO(&type_keeper_usage), AT(usage)},
    {"Error", NULL, &type_string, AT(error)},
    {"Permanent", NULL, &type_bool, AT(permanent)},
    {0},
};
#undef AT
const struct type type_keeper_message = STRUCT_TYPE(struct keeper_message, keeper_message_fields);

void keeper_add_frame(struct buf *out, enum keeper_frame_kind kind, const void *data, size_t len)
{
    uint32_t length = htole32((uint32_t)len);
    buf_add(out, &length, sizeof length);
    buf_add_char(out, (char)kind);
    if (len > 0)
        buf_add(out, data, len);
}

void keeper_add_message(struct buf *out, enum keeper_frame_kind kind, const struct keeper_message *message)
{
    AUTO(buf_clear) struct buf json = {0};
    json_encode(&type_keeper_message, message, JSON_INTERNAL, &json);
    keeper_add_frame(out, kind, json.data, json.len);
}

int keeper_next_frame(const char *data, size_t len, struct keeper_frame *frame)
{
    if (len < KEEPER_FRAME_HEADER_BYTES)
        return 0;
    uint32_t length;
    memcpy(&length, data, sizeof length);
    length = le32toh(length);
    if (length > KEEPER_FRAME_MAX_BYTES)
        return -1;
    if (len - KEEPER_FRAME_HEADER_BYTES < length)
        return 0;
    *frame = (struct keeper_frame){(uint8_t)data[sizeof length], data + KEEPER_FRAME_HEADER_BYTES, length};
    return (int)length + KEEPER_FRAME_HEADER_BYTES;
}

int keeper_read_message(const struct keeper_frame *frame, struct keeper_message *message, struct error *err)
{
    return json_decode(&type_keeper_message, frame->data, frame->len, JSON_INTERNAL, message, err);
}
