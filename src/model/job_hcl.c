#include "model/job_hcl.h"

#include "base/json.h"
#include "model/hcl_decode.h"
#include "model/job_tables.h"

struct job_reading {
    size_t lone_tasks;
    size_t copied_bytes;
};

/* A `vault` block in a job or a group has no member: it is handed down to the tasks. */
static void hand_down_vault(struct hcl_decoder *decoder, const struct hcl_body *body,
                            struct task_group *groups, size_t group_count)
{
    const struct hcl_block *block = hcl_body_block(body, "vault");
    if (!block)
        return;
    for (const struct hcl_block *later = block + 1; later < body->blocks.items + body->blocks.len; later++)
        if (text_equal(later->type, "vault"))
            diagnostics_error(decoder->diagnostics, later->type_span,
                              "there can be only one \"vault\" block here");
    struct vault vault = {0};
    hcl_decode(decoder, &block->body, &type_vault, &vault);
    AUTO(buf_clear) struct buf encoded = {0};
    json_encode(&type_vault, &vault, JSON_INTERNAL, &encoded);
    struct job_reading *reading = decoder->context;
    for (size_t i = 0; i < group_count; i++)
        vec_each (task, &groups[i].tasks)
            if (!task->vault && (reading->copied_bytes += encoded.len) <= JOB_MAX_BYTES)
                task->vault = type_dup(&type_vault, &vault);
    if (reading->copied_bytes > JOB_MAX_BYTES)
        diagnostics_error(decoder->diagnostics, block->type_span,
                          "copied to every task, this passes the limit for a job, 1 MiB");
    type_clear(&type_vault, &vault);
}

static void leave_block(struct hcl_decoder *decoder UNUSED, const struct hcl_instance *block UNUSED,
                        void *object UNUSED)
{
}

static void give(const struct type *type, void *object, void *member)
{
    fields_each (field, type)
        if (field_in(object, field) == member && field->fallback && field_is_unset(type, object, member))
            type_parse_text(field->type, field->fallback, member);
    field_mark_given(type, object, member);
}

/* These few defaults are Nomad's parser's, so they already show in `job run -output`. */

static void finish_vault(struct hcl_decoder *decoder UNUSED, const struct hcl_body *body UNUSED, void *object)
{
    struct vault *vault = object;
    give(&type_vault, vault, &vault->env);
    give(&type_vault, vault, &vault->disable_file);
    give(&type_vault, vault, &vault->change_mode);
}

static void finish_template(struct hcl_decoder *decoder UNUSED, const struct hcl_body *body, void *object)
{
    struct task_template *template = object;
    give(&type_task_template, template, &template->change_mode);
    give(&type_task_template, template, &template->perms);
    give(&type_task_template, template, &template->splay);
    give(&type_task_template, template, &template->error_on_missing_key);
    struct change_script *script = template->change_script;
    if (body->version == HCL_1) {
        give(&type_task_template, template, &template->uid);
        give(&type_task_template, template, &template->gid);
    } else if (script) {
        give(&type_change_script, script, &script->timeout);
        give(&type_change_script, script, &script->fail_on_error);
    }
}

static void finish_periodic(struct hcl_decoder *decoder UNUSED, const struct hcl_body *body UNUSED,
                            void *object)
{
    struct periodic *periodic = object;
    if (periodic->spec || periodic->specs.len)
        give(&type_periodic, periodic, &periodic->spec_type);
}

/* `regexp = "x"` is short for `operator = "regexp"` with `value = "x"`. */
static void expand_short_form(struct hcl_decoder *decoder, const struct hcl_attribute *attribute,
                              char **operand, char **target)
{
    text_set(operand, attribute->name);
    text_set(target, NULL);
    hcl_decode_attribute(decoder, attribute, &type_string, target);
}

static void leave_attribute(struct hcl_decoder *decoder UNUSED, const struct hcl_attribute *attribute UNUSED,
                            void *object UNUSED)
{
}

static const struct hcl_special affinity_short_forms[] = {
    {"version", leave_attribute},
    {"semver", leave_attribute},
    {"regexp", leave_attribute},
    {"set_contains", leave_attribute},
    {"set_contains_all", leave_attribute},
    {"set_contains_any", leave_attribute},
    {0},
};

static const struct hcl_special constraint_short_forms[] = {
    {"version", leave_attribute},
    {"semver", leave_attribute},
    {"regexp", leave_attribute},
    {"set_contains", leave_attribute},
    {"set_contains_all", leave_attribute},
    {"set_contains_any", leave_attribute},
    {"is_set", leave_attribute},
    {"is_not_set", leave_attribute},
    {"distinct_hosts", leave_attribute},
    {"distinct_property", leave_attribute},
    {0},
};

static const struct hcl_attribute *given(const struct hcl_body *body, const char *name)
{
    const struct hcl_attribute *attribute = hcl_body_attribute(body, name);
    return attribute && attribute->value.kind != VALUE_NULL ? attribute : NULL;
}

static void finish_affinity(struct hcl_decoder *decoder, const struct hcl_body *body, void *object)
{
    struct affinity *affinity = object;
    for (const struct hcl_special *form = affinity_short_forms; form->name; form++)
        if (given(body, form->name))
            expand_short_form(decoder, given(body, form->name), &affinity->operand, &affinity->value);
    if (text_is_empty(affinity->operand))
        text_set(&affinity->operand, "=");
}

static void finish_constraint(struct hcl_decoder *decoder, const struct hcl_body *body, void *object)
{
    struct constraint *constraint = object;
    for (const struct hcl_special *form = constraint_short_forms; form->name; form++) {
        const struct hcl_attribute *attribute = given(body, form->name);
        if (attribute)
            expand_short_form(decoder, attribute, &constraint->operand,
                              operator_of(form->name) == OPERATOR_DISTINCT_PROPERTY ? &constraint->attribute
                                                                                    : &constraint->value);
    }
    const struct hcl_attribute *distinct = given(body, "distinct_hosts");
    bool wanted = true;
    if (distinct && hcl_decode_attribute(decoder, distinct, &type_bool, &wanted) == 0)
        text_set(&constraint->value, !wanted ? "false" : body->version == HCL_1 ? NULL : "true");
    if (text_is_empty(constraint->operand))
        text_set(&constraint->operand, "=");
}

static void decode_port(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object)
{
    struct network *network = object;
    struct port port = {0};
    hcl_decode_block(decoder, block, &type_port, &port);
    vec_push(port.value > 0 ? &network->reserved_ports : &network->dynamic_ports, port);
}

static void decode_task_scaling(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object)
{
    struct task *task = object;
    struct scaling_policy *scaling = vec_add(&task->scaling_policies);
    hcl_decode(decoder, block->body, &type_scaling_policy, scaling);
    const struct hcl_label *label = &block->labels[0];
    if (!text_equal(label->text, "cpu") && !text_equal(label->text, "mem"))
        diagnostics_error(decoder->diagnostics, label->span,
                          "a task's scaling block is labelled \"cpu\" or \"mem\"");
    if (text_is_empty(scaling->type))
        text_replace(&scaling->type, text_format("vertical_%s", label->text));
}

/* In HCL1, `distinct_hosts = false` is no constraint at all. */
static void drop_disabled_constraints(const struct hcl_body *body, struct constraints *constraints)
{
    for (size_t i = constraints->len; body->version == HCL_1 && i-- > 0;) {
        struct constraint *constraint = &constraints->items[i];
        if (operator_of(constraint->operand) == OPERATOR_DISTINCT_HOSTS &&
            text_equal(constraint->value, "false")) {
            type_clear(&type_constraint, constraint);
            vec_remove(constraints, i);
        }
    }
}

static void finish_group(struct hcl_decoder *decoder, const struct hcl_body *body, void *object)
{
    struct task_group *group = object;
    hand_down_vault(decoder, body, group, 1);
    drop_disabled_constraints(body, &group->constraints);
    if (group->scaling && text_is_empty(group->scaling->type))
        text_set(&group->scaling->type, "horizontal");
}

/* A task directly in the job gets a group of its name, ahead of the other groups. */
static void decode_lone_task(struct hcl_decoder *decoder, const struct hcl_instance *block, void *object)
{
    struct job *job = object;
    struct job_reading *reading = decoder->context;
    struct task_group *group = vec_insert(&job->groups, reading->lone_tasks);
    reading->lone_tasks++;
    fields_mark_unset(&type_task_group, group);
    group->name = text_dup(block->labels[0].text);
    hcl_decode_block(decoder, block, &type_task, vec_add(&group->tasks));
}

static void finish_job(struct hcl_decoder *decoder, const struct hcl_body *body, void *object)
{
    struct job *job = object;
    hand_down_vault(decoder, body, job->groups.items, job->groups.len);
    drop_disabled_constraints(body, &job->constraints);
}

static const struct hcl_special job_specials[] = {
    {"task", .block = decode_lone_task, .label_count = 1},
    {"vault", .block = leave_block},
    {0},
};
static const struct hcl_special group_specials[] = {{"vault", .block = leave_block}, {0}};
static const struct hcl_special task_specials[] = {
    {"scaling", .block = decode_task_scaling, .label_count = 1}, {0}};
static const struct hcl_special network_specials[] = {{"port", .block = decode_port, .label_count = 1}, {0}};

static const struct hcl_rules rules[] = {
    {&type_job, job_specials, .finish = finish_job},
    {&type_task_group, group_specials, .finish = finish_group},
    {&type_task, task_specials},
    {&type_network, network_specials},
    {&type_constraint, constraint_short_forms, .finish = finish_constraint},
    {&type_affinity, affinity_short_forms, .finish = finish_affinity},
    {&type_vault, .finish = finish_vault},
    {&type_task_template, .finish = finish_template},
    {&type_periodic, .finish = finish_periodic},
    {0},
};

static void refuse_outside_job(const char *name, struct span where, struct diagnostics *diagnostics)
{
    static const char *const names[] = {"job", "variable", "variables", "locals"};
    struct suggestion suggestion = {.word = name};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        suggestion_offer(&suggestion, names[i]);
    if (suggestion.best && !text_equal(suggestion.best, name))
        diagnostics_error(diagnostics, where, "unknown block \"%s\"; did you mean \"%s\"?", name,
                          suggestion.best);
    else
        diagnostics_error(diagnostics, where, "\"%s\" cannot stand outside the job block", name);
}

const struct hcl_body *job_decode_hcl(const struct hcl_body *file, struct job *job,
                                      struct diagnostics *diagnostics)
{
    size_t errors_before = diagnostics->errors;
    AUTO(free_vec) struct hcl_instances jobs = {0};
    vec_each (attribute, &file->attributes)
        refuse_outside_job(attribute->name, attribute->name_span, diagnostics);
    vec_each (block, &file->blocks) {
        if (text_equal(block->type, "job"))
            hcl_block_unfold(block, 1, &jobs, diagnostics);
        else
            refuse_outside_job(block->type, block->type_span, diagnostics);
    }
    if (jobs.len > 1)
        diagnostics_error(diagnostics, jobs.items[1].labels[0].span,
                          "a file holds one job, and this is a second");
    if (jobs.len == 0 && !file->incomplete && diagnostics->errors == errors_before)
        diagnostics_error(diagnostics, file->span, "the file has no job block");
    if (jobs.len == 0)
        return NULL;

    struct job_reading reading = {0};
    hcl_decode(&(struct hcl_decoder){diagnostics, rules, &reading}, jobs.items[0].body, &type_job, job);
    if (!job->id)
        job->id = text_dup(jobs.items[0].labels[0].text);
    if (!job->name)
        job->name = text_dup(jobs.items[0].labels[0].text);
    return jobs.items[0].body;
}
