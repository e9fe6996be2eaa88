#include "model/job_task.h"

#include "model/job_tables.h"

static const struct type type_hook = ENUM_TYPE("", "prestart", "poststart", "poststop");
static const struct type type_artifact_mode = ENUM_TYPE("any", "file", "dir");
static const struct type type_change_mode = ENUM_TYPE("restart", "noop", "signal", "script");

#define AT(member) offsetof(struct task_lifecycle, member)
static const struct field task_lifecycle_fields[] = {
    {"Hook", "hook", &type_hook, AT(hook)},
    {"Sidecar", "sidecar", &type_bool, AT(sidecar)},
    {0},
};
#undef AT
static const struct type type_task_lifecycle = STRUCT_TYPE(struct task_lifecycle, task_lifecycle_fields);

#define AT(member) offsetof(struct task_artifact, member)
static const struct field task_artifact_fields[] = {
    {"GetterSource", "source", &type_string, AT(source), .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {"GetterOptions", "options", &type_strmap, AT(options), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"GetterHeaders", "headers", &type_strmap, AT(headers), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"GetterMode", "mode", &type_artifact_mode, AT(mode), .flags = FIELD_OPTIONAL},
    {"RelativeDest", "destination", &type_string, AT(destination),
     .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {0},
};
#undef AT
const struct type type_task_artifact = STRUCT_TYPE_WITH_UNSET(struct task_artifact, task_artifact_fields);

#define AT(member) offsetof(struct change_script, member)
static const struct field change_script_fields[] = {
    {"Command", "command", &type_string, AT(command), .flags = FIELD_OPTIONAL},
    {"Args", "args", &type_strlist, AT(args), .flags = NULLABLE},
    {"Timeout", "timeout", &type_duration, AT(timeout), .flags = FIELD_OPTIONAL, .fallback = "5s"},
    {"FailOnError", "fail_on_error", &type_bool, AT(fail_on_error), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_change_script = STRUCT_TYPE_WITH_UNSET(struct change_script, change_script_fields);

#define AT(member) offsetof(struct template_wait, member)
static const struct field template_wait_fields[] = {
    {"Min", "min", &type_duration, AT(min), .flags = FIELD_OPTIONAL},
    {"Max", "max", &type_duration, AT(max), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
static const struct type type_template_wait =
    STRUCT_TYPE_WITH_UNSET(struct template_wait, template_wait_fields);

#define AT(member) offsetof(struct task_template, member)
static const struct field task_template_fields[] = {
    {"SourcePath", "source", &type_string, AT(source), .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {"DestPath", "destination", &type_string, AT(destination), .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {"EmbeddedTmpl", "data", &type_string, AT(data), .flags = FIELD_OPTIONAL},
    {"ChangeMode", "change_mode", &type_change_mode, AT(change_mode), .flags = FIELD_OPTIONAL},
    {"ChangeScript", "change_script", POINTER_TO(&type_change_script), AT(change_script),
     .flags = FIELD_BLOCK},
    {"ChangeSignal", "change_signal", &type_string, AT(change_signal), .flags = FIELD_OPTIONAL},
    {"Splay", "splay", &type_duration, AT(splay), .flags = FIELD_OPTIONAL, .fallback = "5s"},
    {"Perms", "perms", &type_string, AT(perms), .flags = FIELD_OPTIONAL, .fallback = "0644"},
    {"Uid", "uid", &type_int, AT(uid), .flags = FIELD_OPTIONAL, .fallback = "-1"},
    {"Gid", "gid", &type_int, AT(gid), .flags = FIELD_OPTIONAL, .fallback = "-1"},
    {"LeftDelim", "left_delimiter", &type_string, AT(left_delimiter), .flags = FIELD_OPTIONAL,
     .fallback = "{{"},
    {"RightDelim", "right_delimiter", &type_string, AT(right_delimiter), .flags = FIELD_OPTIONAL,
     .fallback = "}}"},
    {"Envvars", "env", &type_bool, AT(env), .flags = FIELD_OPTIONAL},
    {"VaultGrace", "vault_grace", &type_duration, AT(vault_grace), .flags = FIELD_OPTIONAL},
    {"Wait", "wait", POINTER_TO(&type_template_wait), AT(wait), .flags = FIELD_BLOCK},
    {"ErrMissingKey", "error_on_missing_key", &type_bool, AT(error_on_missing_key), .flags = FIELD_OPTIONAL},
    {0},
};
#undef AT
const struct type type_task_template = STRUCT_TYPE_WITH_UNSET(struct task_template, task_template_fields);

#define AT(member) offsetof(struct vault, member)
static const struct field vault_fields[] = {
    {"Policies", "policies", &type_strlist, AT(policies), .flags = NULLABLE},
    {"Namespace", "namespace", &type_string, AT(namespace), .flags = FIELD_OPTIONAL},
    {"Env", "env", &type_bool, AT(env), .flags = FIELD_OPTIONAL, .fallback = "true"},
    {"DisableFile", "disable_file", &type_bool, AT(disable_file), .flags = FIELD_OPTIONAL},
    {"ChangeMode", "change_mode", &type_change_mode, AT(change_mode), .flags = FIELD_OPTIONAL},
    {"ChangeSignal", "change_signal", &type_string, AT(change_signal), .flags = FIELD_OPTIONAL,
     .fallback = "SIGHUP"},
    {"Role", "role", &type_string, AT(role), .flags = FIELD_OMIT_EMPTY},
    {"Cluster", "cluster", &type_string, AT(cluster), .flags = FIELD_OMIT_EMPTY},
    {0},
};
#undef AT
const struct type type_vault = STRUCT_TYPE_WITH_UNSET(struct vault, vault_fields);

#define AT(member) offsetof(struct dispatch_payload, member)
static const struct field dispatch_payload_fields[] = {
    {"File", "file", &type_string, AT(file)},
    {0},
};
#undef AT
static const struct type type_dispatch_payload =
    STRUCT_TYPE(struct dispatch_payload, dispatch_payload_fields);

#define AT(member) offsetof(struct volume_mount, member)
static const struct field volume_mount_fields[] = {
    {"Volume", "volume", &type_string, AT(volume), .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {"Destination", "destination", &type_string, AT(destination),
     .flags = FIELD_OPTIONAL | FIELD_INTERPOLATED},
    {"ReadOnly", "read_only", &type_bool, AT(read_only), .flags = FIELD_OPTIONAL},
    {"PropagationMode", "propagation_mode", &type_string, AT(propagation_mode), .flags = FIELD_OPTIONAL,
     .fallback = "private"},
    {0},
};
#undef AT
static const struct type type_volume_mount = STRUCT_TYPE_WITH_UNSET(struct volume_mount, volume_mount_fields);

#define AT(member) offsetof(struct csi_plugin, member)
static const struct field csi_plugin_fields[] = {
    {"ID", "id", &type_string, AT(id)},
    {"Type", "type", &type_string, AT(type)},
    {"MountDir", "mount_dir", &type_string, AT(mount_dir), .fallback = "/csi"},
    {"StagePublishBaseDir", "stage_publish_base_dir", &type_string, AT(stage_publish_base_dir),
     .fallback = "/local/csi"},
    {"HealthTimeout", "health_timeout", &type_duration, AT(health_timeout), .fallback = "30s"},
    {0},
};
#undef AT
static const struct type type_csi_plugin = STRUCT_TYPE(struct csi_plugin, csi_plugin_fields);

#define AT(member) offsetof(struct task_identity, member)
static const struct field task_identity_fields[] = {
    {"Env", "env", &type_bool, AT(env)},
    {"File", "file", &type_bool, AT(file)},
    {0},
};
#undef AT
static const struct type type_task_identity = STRUCT_TYPE(struct task_identity, task_identity_fields);

#define AT(member) offsetof(struct task, member)
static const struct field task_fields[] = {
    {"Name", NULL, &type_string, AT(name), .flags = FIELD_LABEL | FIELD_DESTRUCTIVE},
    {"Driver", "driver", &type_string, AT(driver), .flags = FIELD_DESTRUCTIVE},
    {"User", "user", &type_string, AT(user), .flags = FIELD_DESTRUCTIVE},
    {"Lifecycle", "lifecycle", POINTER_TO(&type_task_lifecycle), AT(lifecycle), .flags = FIELD_BLOCK},
    {"Config", "config", &type_value, AT(config),
     .flags = FIELD_BLOCK | FIELD_INTERPOLATED | FIELD_DESTRUCTIVE},
    {"Constraints", "constraint", LIST_OF(&type_constraint), AT(constraints), .flags = BLOCKS},
    {"Affinities", "affinity", LIST_OF(&type_affinity), AT(affinities), .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Env", "env", &type_strmap, AT(env), .flags = FIELD_INTERPOLATED | FIELD_DESTRUCTIVE | NULLABLE},
    {"Services", "service", LIST_OF(&type_service), AT(services), .flags = BLOCKS},
    {"Resources", "resources", POINTER_TO(&type_resources), AT(resources), .flags = FIELD_BLOCK},
    {"RestartPolicy", "restart", POINTER_TO(&type_restart_policy), AT(restart), .flags = FIELD_BLOCK},
    {"Meta", "meta", &type_strmap, AT(meta), .flags = FIELD_INTERPOLATED | NULLABLE},
    {"KillTimeout", "kill_timeout", &type_duration, AT(kill_timeout), .flags = FIELD_OPTIONAL,
     .fallback = "5s"},
    {"LogConfig", "logs", POINTER_TO(&type_log_config), AT(logs), .flags = FIELD_BLOCK},
    {"Artifacts", "artifact", LIST_OF(&type_task_artifact), AT(artifacts),
     .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"Vault", "vault", POINTER_TO(&type_vault), AT(vault), .flags = FIELD_BLOCK | FIELD_DESTRUCTIVE},
    {"Templates", "template", LIST_OF(&type_task_template), AT(templates),
     .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"DispatchPayload", "dispatch_payload", POINTER_TO(&type_dispatch_payload), AT(dispatch_payload),
     .flags = FIELD_BLOCK},
    {"VolumeMounts", "volume_mount", LIST_OF(&type_volume_mount), AT(volume_mounts),
     .flags = BLOCKS | FIELD_DESTRUCTIVE},
    {"CSIPluginConfig", "csi_plugin", POINTER_TO(&type_csi_plugin), AT(csi_plugin),
     .flags = FIELD_BLOCK | FIELD_OMIT_EMPTY | FIELD_DESTRUCTIVE},
    {"Leader", "leader", &type_bool, AT(leader)},
    {"ShutdownDelay", "shutdown_delay", &type_duration, AT(shutdown_delay)},
    {"KillSignal", "kill_signal", &type_string, AT(kill_signal)},
    {"Kind", "kind", &type_string, AT(kind), .flags = FIELD_DESTRUCTIVE},
    {"ScalingPolicies", "scaling", LIST_OF(&type_scaling_policy), AT(scaling_policies), .flags = BLOCKS},
    {"Identity", "identity", POINTER_TO(&type_task_identity), AT(identity),
     .flags = FIELD_BLOCK | FIELD_DESTRUCTIVE},
    {0},
};
#undef AT
const struct type type_task = STRUCT_TYPE_WITH_UNSET(struct task, task_fields);
