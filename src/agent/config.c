/* Lays dev mode, files and flags over each other, in that order, and then has the result checked. */
#include "agent/config.h"

#include "agent/config_check.h"

void config_inputs_clear(struct config_inputs *inputs)
{
    strlist_clear(&inputs->paths);
    strmap_clear(&inputs->settings);
    strmap_clear(&inputs->meta);
}

bool agent_config_searches_consul(const struct agent_config *config)
{
    return !config->server.enabled && !node_config_lists_servers(&config->client) &&
           config->catalog.mode == CATALOG_CONSUL && config->consul->client_auto_join;
}

static void start_from_dev_mode(struct agent_config *config)
{
    config->dev_mode = true;
    config->server.enabled = true;
    config->client.enabled = true;
    config->plugins.raw_exec.enabled = true;
    text_set(&config->client.network_interface, "lo");
    text_set(&config->log_level, "DEBUG");
}

static void *enter_block(const struct field *field, void *object, const struct type **type)
{
    void *member = field_in(object, field);
    *type = field->type;
    if (field->type->kind != TYPE_POINTER)
        return member;
    *type = field->type->element;
    if (!pointer_target(member))
        fields_mark_unset(*type, pointer_create(field->type, member));
    return pointer_target(member);
}

/* The flag tables vouch for the path, and for the text fitting its type. */
static void set_by_path(const struct type *type, void *object, const char *path, const char *text)
{
    fields_each (field, type) {
        const char *rest = field->hcl_name ? text_after(path, field->hcl_name) : NULL;
        if (rest && *rest == '.') {
            const struct type *block_type;
            void *block = enter_block(field, object, &block_type);
            set_by_path(block_type, block, rest + 1, text);
            return;
        }
        if (rest && !*rest) {
            void *member = field_in(object, field);
            type_clear(field->type, member);
            if (!type_parse_text(field->type, text, member) && field->type->kind == TYPE_LIST)
                strlist_split(member, text, ',');
            field_mark_given(type, object, member);
            return;
        }
    }
    abort();
}

int agent_config_load(const struct config_inputs *inputs, struct agent_config *config,
                      struct diagnostics *diagnostics)
{
    fields_mark_unset(&type_agent_config, config);
    type_clear(&type_plugins_config, &config->plugins);
    plugins_config_init(&config->plugins);
    if (inputs->dev_mode)
        start_from_dev_mode(config);

    AUTO(config_files_clear) struct config_files files = {0};
    vec_each (path, &inputs->paths)
        config_files_read(&files, *path, config, diagnostics);
    vec_each (setting, &inputs->settings)
        set_by_path(&type_agent_config, config, setting->key, setting->value);
    strmap_set_all(&config->client.meta, &inputs->meta);

    if (!files.some_are_unread)
        agent_config_resolve(config, &files, diagnostics);
    config_files_hide_secrets(&files, diagnostics);
    return diagnostics->errors > 0 ? -1 : 0;
}
