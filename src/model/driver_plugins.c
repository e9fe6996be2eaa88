/* The agent's `plugin` blocks. */
#include "model/driver_config.h"

#include "model/capabilities.h"

#define AT(member) offsetof(struct raw_exec_plugin, member)
static const struct field raw_exec_plugin_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"NoCgroups", "no_cgroups", &type_bool, AT(no_cgroups)},
    {0},
};
#undef AT
const struct type type_raw_exec_plugin = STRUCT_TYPE(struct raw_exec_plugin, raw_exec_plugin_fields);

#define AT(member) offsetof(struct exec_plugin, member)
static const struct field exec_plugin_fields[] = {
    {"DefaultPidMode", "default_pid_mode", &type_string, AT(default_pid_mode), .fallback = "private"},
    {"DefaultIpcMode", "default_ipc_mode", &type_string, AT(default_ipc_mode), .fallback = "private"},
    {"NoPivotRoot", "no_pivot_root", &type_bool, AT(no_pivot_root)},
    {"AllowCaps", "allow_caps", &type_strlist, AT(allow_caps), .flags = FIELD_OPTIONAL,
     .fallback = CAPABILITIES_DEFAULT_JSON},
    {"PidsLimit", "pids_limit", &type_int, AT(pids_limit), .flags = FIELD_OPTIONAL, .fallback = "16384"},
    {0},
};
#undef AT
static const struct type type_exec_plugin = STRUCT_TYPE_WITH_UNSET(struct exec_plugin, exec_plugin_fields);

#define AT(member) offsetof(struct docker_plugin_auth, member)
static const struct field docker_plugin_auth_fields[] = {
    {"Config", "config", &type_string, AT(config)},
    {"Helper", "helper", &type_string, AT(helper)},
    {0},
};
#undef AT
static const struct type type_docker_plugin_auth =
    STRUCT_TYPE(struct docker_plugin_auth, docker_plugin_auth_fields);

#define AT(member) offsetof(struct docker_plugin_tls, member)
static const struct field docker_plugin_tls_fields[] = {
    {"Cert", "cert", &type_string, AT(cert)},
    {"Key", "key", &type_string, AT(key)},
    {"Ca", "ca", &type_string, AT(ca)},
    {0},
};
#undef AT
static const struct type type_docker_plugin_tls =
    STRUCT_TYPE(struct docker_plugin_tls, docker_plugin_tls_fields);

#define AT(member) offsetof(struct docker_plugin_dangling, member)
static const struct field docker_plugin_dangling_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"DryRun", "dry_run", &type_bool, AT(dry_run)},
    {"Period", "period", &type_duration, AT(period), .fallback = "5m"},
    {"CreationGrace", "creation_grace", &type_duration, AT(creation_grace), .flags = FIELD_OPTIONAL,
     .fallback = "5m"},
    {0},
};
#undef AT
static const struct type type_docker_plugin_dangling =
    STRUCT_TYPE_WITH_UNSET(struct docker_plugin_dangling, docker_plugin_dangling_fields);

#define AT(member) offsetof(struct docker_plugin_gc, member)
static const struct field docker_plugin_gc_fields[] = {
    {"Image", "image", &type_bool, AT(image), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"Container", "container", &type_bool, AT(container), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"ImageDelay", "image_delay", &type_duration, AT(image_delay), .flags = FIELD_OPTIONAL, .fallback = "3m"},
    {"DanglingContainers", "dangling_containers", &type_docker_plugin_dangling, AT(dangling_containers),
     .flags = FIELD_BLOCK},
    {0},
};
#undef AT
static const struct type type_docker_plugin_gc =
    STRUCT_TYPE_WITH_UNSET(struct docker_plugin_gc, docker_plugin_gc_fields);

#define AT(member) offsetof(struct docker_plugin_volumes, member)
static const struct field docker_plugin_volumes_fields[] = {
    {"Enabled", "enabled", &type_bool, AT(enabled)},
    {"Selinuxlabel", "selinuxlabel", &type_string, AT(selinuxlabel)},
    {0},
};
#undef AT
static const struct type type_docker_plugin_volumes =
    STRUCT_TYPE(struct docker_plugin_volumes, docker_plugin_volumes_fields);

#define AT(member) offsetof(struct docker_plugin, member)
static const struct field docker_plugin_fields[] = {
    {"Endpoint", "endpoint", &type_string, AT(endpoint)},
    {"Auth", "auth", &type_docker_plugin_auth, AT(auth), .flags = FIELD_BLOCK},
    {"Tls", "tls", &type_docker_plugin_tls, AT(tls), .flags = FIELD_BLOCK},
    {"Gc", "gc", &type_docker_plugin_gc, AT(gc), .flags = FIELD_BLOCK},
    {"Volumes", "volumes", &type_docker_plugin_volumes, AT(volumes), .flags = FIELD_BLOCK},
    {"Logging", "logging", &type_docker_logging, AT(logging), .flags = FIELD_BLOCK},
    {"AllowPrivileged", "allow_privileged", &type_bool, AT(allow_privileged)},
    {"DisableLogCollection", "disable_log_collection", &type_bool, AT(disable_log_collection)},
    {"AllowCaps", "allow_caps", &type_strlist, AT(allow_caps), .flags = FIELD_OPTIONAL,
     .fallback = CAPABILITIES_DEFAULT_JSON},
    {"AllowRuntimes", "allow_runtimes", &type_strlist, AT(allow_runtimes), .flags = FIELD_OPTIONAL,
     .fallback = "[\"runc\", \"nvidia\"]"},
    {"ExtraLabels", "extra_labels", &type_strlist, AT(extra_labels)},
    {"InfraImage", "infra_image", &type_string, AT(infra_image)},
    {"InfraImagePullTimeout", "infra_image_pull_timeout", &type_duration, AT(infra_image_pull_timeout),
     .fallback = "5m"},
    {"PullActivityTimeout", "pull_activity_timeout", &type_duration, AT(pull_activity_timeout),
     .fallback = "2m"},
    {"PidsLimit", "pids_limit", &type_int, AT(pids_limit)},
    {0},
};
#undef AT
const struct type type_docker_plugin = STRUCT_TYPE_WITH_UNSET(struct docker_plugin, docker_plugin_fields);

#define AT(member) offsetof(struct plugins_config, member)
static const struct field plugins_config_fields[] = {
    {"RawExec", "raw_exec", &type_raw_exec_plugin, AT(raw_exec), .flags = FIELD_BLOCK},
    {"Exec", "exec", &type_exec_plugin, AT(exec), .flags = FIELD_BLOCK},
    {"Docker", "docker", &type_docker_plugin, AT(docker), .flags = FIELD_BLOCK},
    {0},
};
#undef AT
const struct type type_plugins_config = STRUCT_TYPE(struct plugins_config, plugins_config_fields);

void plugins_config_init(struct plugins_config *plugins)
{
    fields_mark_unset(&type_plugins_config, plugins);
    type_apply_defaults(&type_plugins_config, plugins);
}

#define AT(member) offsetof(struct plugins_config, member)
static const struct older_option {
    const char *name;
    const struct type *type;
    size_t offset;
} older_options[] = {
    {"driver.raw_exec.enable", &type_bool, AT(raw_exec.enabled)},
    {"driver.raw_exec.no_cgroups", &type_bool, AT(raw_exec.no_cgroups)},
    {"docker.endpoint", &type_string, AT(docker.endpoint)},
    {"docker.auth.config", &type_string, AT(docker.auth.config)},
    {"docker.auth.helper", &type_string, AT(docker.auth.helper)},
    {"docker.tls.cert", &type_string, AT(docker.tls.cert)},
    {"docker.tls.key", &type_string, AT(docker.tls.key)},
    {"docker.tls.ca", &type_string, AT(docker.tls.ca)},
    {"docker.cleanup.image", &type_bool, AT(docker.gc.image)},
    {"docker.cleanup.image.delay", &type_duration, AT(docker.gc.image_delay)},
    {"docker.cleanup.container", &type_bool, AT(docker.gc.container)},
    {"docker.volumes.enabled", &type_bool, AT(docker.volumes.enabled)},
    {"docker.volumes.selinuxlabel", &type_string, AT(docker.volumes.selinuxlabel)},
    {"docker.privileged.enabled", &type_bool, AT(docker.allow_privileged)},
    {"docker.caps.allowlist", &type_strlist, AT(docker.allow_caps)},
    {"docker.caps.whitelist", &type_strlist, AT(docker.allow_caps)},
};
#undef AT

static void parse_commas(const char *text, struct strlist *list)
{
    strlist_clear(list);
    strlist_split(list, text, ',');
    vec_each (item, list)
        text_trim(*item);
}

bool plugins_config_knows_option(const char *name)
{
    for (size_t i = 0; i < ARRAY_LEN(older_options); i++)
        if (text_equal(older_options[i].name, name))
            return true;
    return false;
}

void plugins_config_apply_options(struct plugins_config *plugins, const struct strmap *options,
                                  const struct setting_check *check)
{
    for (const struct older_option *option = older_options; option < older_options + ARRAY_LEN(older_options);
         option++) {
        const char *text = strmap_get(options, option->name);
        void *member = (char *)plugins + option->offset;
        if (text && option->type == &type_strlist) {
            parse_commas(text, member);
        } else if (text && !type_parse_text(option->type, text, member)) {
            AUTO(buf_clear) struct buf wanted = {0};
            type_describe(option->type, &wanted);
            setting_want(check, option->name, buf_text(&wanted), text);
        }
    }
}

static void check_mode(const struct setting_check *check, const char *setting, const char *mode)
{
    if (namespace_mode_check(setting, mode, NULL) < 0)
        setting_want(check, setting, "\"private\" or \"host\"", mode);
}

static void check_capabilities(const struct setting_check *check, const char *setting,
                               const struct strlist *names)
{
    vec_each (name, names) {
        struct error err;
        if (capabilities_parse(&(struct strlist){.items = name, .len = 1}, &(uint64_t){0}, &err) < 0)
            setting_refuse(check, setting, "is wrong: %s", err.message);
    }
}

static void check_period(const struct setting_check *check, const char *setting, nanos period)
{
    if (period <= 0)
        setting_want(check, setting, "a time such as \"5m\"", duration_text(period).text);
}

void plugins_config_check(const struct plugins_config *plugins, const struct setting_check *check)
{
    check_mode(check, "exec.config.default_pid_mode", plugins->exec.default_pid_mode);
    check_mode(check, "exec.config.default_ipc_mode", plugins->exec.default_ipc_mode);
    check_capabilities(check, "exec.config.allow_caps", &plugins->exec.allow_caps);

    const struct docker_plugin *docker = &plugins->docker;
    const char *endpoint = docker->endpoint;
    if (!text_is_empty(endpoint) && !text_starts_with(endpoint, "unix://") &&
        !text_starts_with(endpoint, "tcp://") && !text_starts_with(endpoint, "http://") &&
        !text_starts_with(endpoint, "https://"))
        setting_refuse(check, "docker.config.endpoint",
                       "must start with unix://, tcp://, http:// or https://, as in: endpoint = "
                       "\"unix:///var/run/docker.sock\"");
    check_period(check, "docker.config.gc.dangling_containers.period", docker->gc.dangling_containers.period);
    check_period(check, "docker.config.pull_activity_timeout", docker->pull_activity_timeout);
    check_capabilities(check, "docker.config.allow_caps", &docker->allow_caps);
}
