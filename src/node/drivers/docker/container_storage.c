/* What a container may see of the host's files. */
#include "node/drivers/docker/container_spec.h"
#include "node/drivers/network_files.h"

#include <libgen.h>
#include <string.h>

/* Resolves links and dots in as much of the path as exists; Docker makes the rest. */
static char *resolve(const char *path)
{
    char *resolved = realpath(path, NULL);
    if (resolved || text_equal(path, "/") || text_equal(path, "."))
        return resolved ? resolved : text_dup(path);
    AUTO(free_text) char *for_parent = text_dup(path);
    AUTO(free_text) char *for_name = text_dup(path);
    AUTO(free_text) char *parent = resolve(dirname(for_parent));
    const char *name = basename(for_name);
    if (text_equal(name, ".") || text_equal(name, ".."))
        return text_dup(text_equal(name, ".") ? parent : dirname(parent));
    /* A ".." may have led back to what exists. */
    char *joined = text_format("%s/%s", text_equal(parent, "/") ? "" : parent, name);
    if ((resolved = realpath(joined, NULL)))
        text_replace(&joined, resolved);
    return joined;
}

/* The allocation's folder itself is not offered, since a task could then redirect what we mount from it. */
static char *host_path(const struct spec_builder *spec, const char *source, bool may_leave, struct error *err)
{
    AUTO(free_text)
    char *given = *source == '/' ? text_dup(source) : text_format("%s/%s", spec->request->task_dir, source);
    if (may_leave && *source == '/')
        return TAKE(given);
    AUTO(free_text) char *path = resolve(given);
    AUTO(free_text) char *allocation = resolve(spec->request->alloc_dir);
    if (may_leave || text_starts_with(text_after(path, allocation), "/"))
        return TAKE(path);
    error_of_kind(err, ERROR_INVALID,
                  "volumes are not enabled; cannot mount host path \"%s\" (see volumes.enabled in the node's "
                  "plugin block)",
                  source);
    return NULL;
}

static void add_bind(const struct spec_builder *spec, const char *source, const char *target,
                     const char *mode)
{
    const char *label = spec->plugin->volumes.selinuxlabel;
    AUTO(buf_clear) struct buf bind = {0};
    buf_printf(&bind, "%s:%s", source, target);
    if (!text_is_empty(mode))
        buf_printf(&bind, ":%s", mode);
    if (!text_is_empty(label))
        buf_printf(&bind, "%c%s", text_is_empty(mode) ? ':' : ',', label);
    json_string(spec->json, bind.data);
}

static int add_volume(const struct spec_builder *spec, const char *volume, struct error *err)
{
    AUTO(strlist_clear) struct strlist parts = {0};
    strlist_split(&parts, volume, ':');
    if (parts.len < 2 || parts.len > 3 || text_is_empty(parts.items[0]) || text_is_empty(parts.items[1]))
        return error_of_kind(err, ERROR_INVALID,
                             "volume \"%s\" must be source:destination, or source:destination:mode",
                             text_or_empty(volume));
    bool is_named = !text_is_empty(spec->config->volume_driver) && *parts.items[0] != '/';
    AUTO(free_text)
    char *source = is_named ? text_dup(parts.items[0])
                            : host_path(spec, parts.items[0], spec->plugin->volumes.enabled, err);
    if (!source)
        return -1;
    add_bind(spec, source, parts.items[1], parts.len == 3 ? parts.items[2] : NULL);
    return 0;
}

static int add_binds(const struct spec_builder *spec, struct error *err)
{
    static const char *const own_folders[][2] = {
        {"../alloc", "/alloc"}, {"local", "/local"}, {"secrets", "/secrets"}};
    json_begin_array(json_key(spec->json, "Binds"));
    for (size_t i = 0; i < ARRAY_LEN(own_folders); i++) {
        AUTO(free_text) char *source = host_path(spec, own_folders[i][0], spec->plugin->volumes.enabled, err);
        if (!source)
            return -1;
        add_bind(spec, source, own_folders[i][1], NULL);
    }
    vec_each (volume, &spec->config->volumes)
        if (add_volume(spec, *volume, err) < 0)
            return -1;
    json_end_array(spec->json);
    return 0;
}

static void begin_mount(struct json_writer *json, const char *type, const char *source, const char *target,
                        bool read_only)
{
    json_begin_object(json);
    spec_add_text(json, "Type", type);
    spec_add_text(json, "Source", source);
    spec_add_text(json, "Target", target);
    json_bool(json_key(json, "ReadOnly"), read_only);
}

static void add_bind_mount(struct json_writer *json, const char *source, const char *target, bool read_only,
                           const char *propagation)
{
    begin_mount(json, "bind", source, target, read_only);
    json_begin_object(json_key(json, "BindOptions"));
    spec_add_text(json, "Propagation", propagation);
    json_end_object(json);
    json_end_object(json);
}

static void add_volume_mount(struct json_writer *json, const struct docker_mount *mount)
{
    const struct docker_volume_options *options = &mount->volume_options;
    begin_mount(json, "volume", mount->source, mount->target, mount->readonly);
    json_begin_object(json_key(json, "VolumeOptions"));
    json_bool(json_key(json, "NoCopy"), options->no_copy);
    spec_add_map(json, "Labels", &options->labels);
    json_begin_object(json_key(json, "DriverConfig"));
    spec_add_text(json, "Name", options->driver_config.name);
    spec_add_map(json, "Options", &options->driver_config.options);
    json_end_object(json);
    json_end_object(json);
    json_end_object(json);
}

static void add_tmpfs_mount(struct json_writer *json, const struct docker_mount *mount)
{
    begin_mount(json, "tmpfs", mount->source, mount->target, mount->readonly);
    json_begin_object(json_key(json, "TmpfsOptions"));
    json_int(json_key(json, "SizeBytes"), mount->tmpfs_options.size);
    json_int(json_key(json, "Mode"), mount->tmpfs_options.mode);
    json_end_object(json);
    json_end_object(json);
}

static int add_job_mount(const struct spec_builder *spec, const struct docker_mount *mount, struct error *err)
{
    bool enabled = spec->plugin->volumes.enabled;
    if (text_equal(mount->type, "bind")) {
        AUTO(free_text) char *source = host_path(spec, text_or(mount->source, "."), enabled, err);
        if (!source)
            return -1;
        add_bind_mount(spec->json, source, mount->target, mount->readonly, mount->bind_options.propagation);
    } else if (text_equal(mount->type, "tmpfs")) {
        add_tmpfs_mount(spec->json, mount);
    } else if (!text_equal(mount->type, "volume")) {
        return error_of_kind(err, ERROR_INVALID,
                             "a mount's type must be \"bind\", \"volume\" or \"tmpfs\", not \"%s\"",
                             mount->type);
    } else if (enabled) {
        add_volume_mount(spec->json, mount);
    } else {
        return error_of_kind(err, ERROR_INVALID,
                             "volumes are not enabled; cannot mount volume \"%s\" (see volumes.enabled in "
                             "the node's plugin block)",
                             text_or_empty(mount->source));
    }
    return 0;
}

static int add_node_mounts(const struct spec_builder *spec, struct error *err)
{
    const struct run_request *request = spec->request;
    for (size_t i = 0; i < request->mount_count; i++) {
        const struct run_mount *mount = &request->mounts[i];
        AUTO(free_text)
        char *target = text_format("%s%s", *mount->task_path == '/' ? "" : "/", mount->task_path);
        const char *propagation = text_equal(mount->propagation, "bidirectional")  ? "rshared"
                                  : text_equal(mount->propagation, "host-to-task") ? "rslave"
                                                                                   : NULL;
        add_bind_mount(spec->json, mount->host_path, target, mount->read_only, propagation);
    }
    AUTO(free_text) char *hosts = NULL;
    AUTO(free_text) char *resolver = NULL;
    if ((text_is_empty(spec->config->network_mode) &&
         network_write_hosts(request, &spec->config->extra_hosts, &hosts, err) < 0) ||
        network_write_resolver(request, &resolver, err) < 0)
        return -1;
    if (hosts)
        add_bind_mount(spec->json, hosts, "/etc/hosts", false, NULL);
    if (resolver)
        add_bind_mount(spec->json, resolver, "/etc/resolv.conf", false, NULL);
    return 0;
}

static void add_devices(const struct spec_builder *spec)
{
    json_begin_array(json_key(spec->json, "Devices"));
    vec_each (device, &spec->config->devices) {
        json_begin_object(spec->json);
        spec_add_text(spec->json, "PathOnHost", device->host_path);
        spec_add_text(spec->json, "PathInContainer", text_or(device->container_path, device->host_path));
        spec_add_text(spec->json, "CgroupPermissions", device->cgroup_permissions);
        json_end_object(spec->json);
    }
    json_end_array(spec->json);
}

int spec_add_storage(const struct spec_builder *spec, struct error *err)
{
    const struct docker_config *config = spec->config;
    if (!text_is_empty(config->volume_driver) && !spec->plugin->volumes.enabled)
        return error_of_kind(err, ERROR_INVALID,
                             "volumes are not enabled; cannot use volume driver \"%s\" (see volumes.enabled "
                             "in the node's plugin block)",
                             config->volume_driver);
    spec_add_text(spec->json, "VolumeDriver", config->volume_driver);
    add_devices(spec);
    if (add_binds(spec, err) < 0)
        return -1;

    json_begin_array(json_key(spec->json, "Mounts"));
    vec_each (mount, &config->mount)
        if (add_job_mount(spec, mount, err) < 0)
            return -1;
    vec_each (mount, &config->mounts)
        if (add_job_mount(spec, mount, err) < 0)
            return -1;
    if (add_node_mounts(spec, err) < 0)
        return -1;
    json_end_array(spec->json);
    return 0;
}
