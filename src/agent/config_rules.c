#include "agent/config_rules.h"

#include "agent/config.h"
#include "agent/telemetry_part.h"

static const char *const agent_ignored[] = {
    "autopilot",          "enable_debug",
    "enable_syslog",      "leave_on_interrupt",
    "leave_on_terminate", "log_include_location",
    "plugin_dir",         "reporting",
    "syslog_facility",    NULL,
};

static const char *const server_ignored[] = {
    "acl_token_gc_threshold",
    "authoritative_region",
    "csi_plugin_gc_threshold",
    "csi_volume_claim_gc_interval",
    "csi_volume_claim_gc_threshold",
    "enabled_schedulers",
    "encrypt",
    "job_default_priority",
    "job_max_priority",
    "job_max_source_size",
    "job_tracked_versions",
    "license_path",
    "non_voting_server",
    "num_schedulers",
    "plan_rejection_tracker",
    "raft_boltdb",
    "raft_multiplier",
    "raft_protocol",
    "raft_snapshot_interval",
    "raft_snapshot_threshold",
    "raft_trailing_logs",
    "redundancy_zone",
    "rejoin_after_leave",
    "retry_interval",
    "retry_max",
    "root_key_gc_interval",
    "root_key_gc_threshold",
    "root_key_rotation_threshold",
    "search",
    "upgrade_version",
    NULL,
};

static const char *const limits_ignored[] = {
    "https_handshake_timeout",
    "rpc_handshake_timeout",
    "rpc_max_conns_per_client",
    NULL,
};

static void warn_of_no_effect(struct hcl_decoder *decoder, const char *name, struct span where)
{
    diagnostics_warn(decoder->diagnostics, where, "\"%s\" has no effect in muster", name);
}

static bool warn_if_listed(struct hcl_decoder *decoder, const char *const *names, const char *name,
                           struct span where)
{
    for (; *names; names++) {
        if (text_equal(*names, name)) {
            warn_of_no_effect(decoder, name, where);
            return true;
        }
    }
    return false;
}

static bool agent_unknown(struct hcl_decoder *decoder, const char *name, struct span where,
                          UNUSED void *object)
{
    /* muster contacts nobody, whatever these say. */
    if (text_equal(name, "disable_update_check") || text_equal(name, "disable_anonymous_signature"))
        return true;
    return warn_if_listed(decoder, agent_ignored, name, where);
}

static bool server_unknown(struct hcl_decoder *decoder, const char *name, struct span where, void *object)
{
    if (!text_equal(name, "server_join") && !text_equal(name, "retry_join") &&
        !text_equal(name, "start_join"))
        return warn_if_listed(decoder, server_ignored, name, where);
    /* Whether that is an error depends on an `etcd` block, which a later file may bring. */
    struct server_role_config *server = object;
    text_set(&server->join_setting, name);
    return true;
}

static bool client_unknown(struct hcl_decoder *decoder, const char *name, struct span where,
                           UNUSED void *object)
{
    return warn_if_listed(decoder, node_config_ignored, name, where);
}

static bool limits_unknown(struct hcl_decoder *decoder, const char *name, struct span where,
                           UNUSED void *object)
{
    return warn_if_listed(decoder, limits_ignored, name, where);
}

static bool docker_unknown(struct hcl_decoder *decoder, const char *name, struct span where,
                           UNUSED void *object)
{
    return warn_if_listed(decoder, (const char *const[]){"nvidia_runtime", NULL}, name, where);
}

static bool ui_unknown(struct hcl_decoder *decoder, const char *name, struct span where, UNUSED void *object)
{
    return warn_if_listed(decoder, (const char *const[]){"content_security_policy", "vault", NULL}, name,
                          where);
}

static bool acl_unknown(struct hcl_decoder *decoder, const char *name, struct span where, UNUSED void *object)
{
    return warn_if_listed(decoder, (const char *const[]){"replication_token", NULL}, name, where);
}

/* telemetry_config_check warns once for all of them. */
static bool telemetry_unknown(UNUSED struct hcl_decoder *decoder, const char *name, UNUSED struct span where,
                              UNUSED void *object)
{
    return text_starts_with(name, "circonus_");
}

static bool is_switched_on(const struct hcl_attribute *attribute)
{
    const struct value *value = &attribute->value;
    bool on = true;
    if (value->kind == VALUE_STRING)
        text_to_bool(value->string, &on);
    return value->kind == VALUE_BOOL ? value->boolean : on && value->kind != VALUE_NULL;
}

/* Switching off what muster does not do anyway needs no warning. */
static void finish_consul(struct hcl_decoder *decoder, const struct hcl_body *body, UNUSED void *object)
{
    vec_each (attribute, &body->attributes)
        if (is_switched_on(attribute))
            warn_if_listed(decoder, consul_config_unused, attribute->name, attribute->name_span);
}

static void finish_raw_exec(struct hcl_decoder *decoder, const struct hcl_body *body, UNUSED void *object)
{
    const struct hcl_attribute *attribute = hcl_body_attribute(body, "no_cgroups");
    if (attribute && !is_switched_on(attribute))
        diagnostics_warn(decoder->diagnostics, attribute->name_span,
                         "\"no_cgroups\" has no effect in muster: raw_exec tracks processes without cgroups");
}

static void refuse_protection(struct hcl_decoder *decoder, const struct hcl_instance *block,
                              UNUSED void *object)
{
    const struct hcl_attribute *attribute = hcl_body_attribute(block->body, "enabled");
    if (attribute && is_switched_on(attribute))
        diagnostics_error(decoder->diagnostics, attribute->name_span,
                          "muster does not support \"%s\", and will not run as though it did", block->type);
}

static void refuse_block(struct hcl_decoder *decoder, const struct hcl_instance *block, UNUSED void *object)
{
    diagnostics_error(decoder->diagnostics, block->body->span,
                      "muster does not support \"%s\", and will not run as though it did", block->type);
}

static void decode_plugin_body(struct hcl_decoder *decoder, const struct hcl_body *body,
                               const struct type *type, void *plugin)
{
    vec_each (attribute, &body->attributes) {
        if (!warn_if_listed(decoder, (const char *const[]){"args", NULL}, attribute->name,
                            attribute->name_span))
            diagnostics_error(decoder->diagnostics, attribute->name_span,
                              "a plugin's settings go in a \"config\" block, and \"%s\" is outside it",
                              attribute->name);
    }
    vec_each (block, &body->blocks) {
        if (text_equal(block->type, "config"))
            hcl_decode(decoder, &block->body, type, plugin);
        else
            diagnostics_error(decoder->diagnostics, block->type_span,
                              "unknown block \"%s\"; a plugin has only \"config\"", block->type);
    }
}

static void decode_plugin(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object)
{
    struct agent_config *config = object;
    struct suggestion suggestion = {block->labels[0].text};
    fields_each (field, &type_plugins_config) {
        if (text_equal(field->hcl_name, suggestion.word)) {
            decode_plugin_body(decoder, block->body, field->type, field_in(&config->plugins, field));
            return;
        }
        suggestion_offer(&suggestion, field->hcl_name);
    }
    AUTO(free_text)
    char *hint = suggestion.best ? text_format("; did you mean \"%s\"?", suggestion.best) : NULL;
    diagnostics_warn(decoder->diagnostics, block->labels[0].span, "muster has no plugin \"%s\"%s",
                     suggestion.word, text_or_empty(hint));
}

static const struct hcl_special agent_specials[] = {
    {"plugin", .block = decode_plugin, .label_count = 1},
    {"audit", .block = refuse_protection},
    {"sentinel", .block = refuse_block},
    {0},
};

const struct hcl_rules config_rules[] = {
    {&type_agent_config, agent_specials, agent_unknown},
    {&type_server_role_config, .unknown = server_unknown},
    {&type_node_config, .unknown = client_unknown},
    {&type_artifact_config, .unknown = client_unknown},
    {&type_template_config, .unknown = client_unknown},
    {&type_docker_plugin, .unknown = docker_unknown},
    {&type_raw_exec_plugin, .finish = finish_raw_exec},
    {&type_ui_config, .unknown = ui_unknown},
    {&type_acl_config, .unknown = acl_unknown},
    {&type_limits_config, .unknown = limits_unknown},
    {&type_telemetry_config, .unknown = telemetry_unknown, .finish = telemetry_config_check},
    {&type_consul_config, .finish = finish_consul},
    {0},
};
