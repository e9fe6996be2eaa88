#include "model/acl_policy.h"

#include "base/utf8.h"
#include "lang/hcl/hcl.h"
#include "model/hcl_decode.h"

#include <string.h>

struct word {
    const char *text;
    unsigned capabilities;
};

enum {
    SCALING_READS = CAN_LIST_SCALING_POLICIES | CAN_READ_SCALING_POLICY | CAN_READ_JOB_SCALING,
    JOB_READS = CAN_LIST_JOBS | CAN_PARSE_JOB | CAN_READ_JOB | SCALING_READS,
    JOB_WRITES = CAN_SUBMIT_JOB | CAN_DISPATCH_JOB | CAN_READ_LOGS | CAN_READ_FS | CAN_EXEC |
                 CAN_CHANGE_ALLOCATION | CAN_SCALE_JOB,
};

static const struct word namespace_policies[] = {
    {"deny", CAN_NOTHING},
    {"read", JOB_READS},
    {"write", JOB_READS | JOB_WRITES},
    {"scale", SCALING_READS | CAN_SCALE_JOB},
    {0},
};

static const struct word namespace_capabilities[] = {
    {"deny", CAN_NOTHING},
    {"list-jobs", CAN_LIST_JOBS},
    {"parse-job", CAN_PARSE_JOB},
    {"read-job", CAN_READ_JOB},
    {"submit-job", CAN_SUBMIT_JOB},
    {"dispatch-job", CAN_DISPATCH_JOB},
    {"read-logs", CAN_READ_LOGS},
    {"read-fs", CAN_READ_FS},
    {"alloc-exec", CAN_EXEC},
    {"alloc-node-exec", CAN_EXEC_ON_NODE},
    {"alloc-lifecycle", CAN_CHANGE_ALLOCATION},
    {"list-scaling-policies", CAN_LIST_SCALING_POLICIES},
    {"read-scaling-policy", CAN_READ_SCALING_POLICY},
    {"read-job-scaling", CAN_READ_JOB_SCALING},
    {"scale-job", CAN_SCALE_JOB},
    {"csi-register-plugin", CAN_USE_ABSENT_FEATURE},
    {"csi-write-volume", CAN_USE_ABSENT_FEATURE},
    {"csi-read-volume", CAN_USE_ABSENT_FEATURE},
    {"csi-list-volume", CAN_USE_ABSENT_FEATURE},
    {"csi-mount-volume", CAN_USE_ABSENT_FEATURE},
    {"sentinel-override", CAN_USE_ABSENT_FEATURE},
    {"submit-recommendation", CAN_USE_ABSENT_FEATURE},
    {0},
};

static const struct word path_capabilities[] = {
    {"deny", CAN_NOTHING},           {"list", CAN_LIST},      {"read", CAN_READ | CAN_LIST},
    {"write", CAN_WRITE | CAN_LIST}, {"destroy", CAN_DELETE}, {0},
};

static const struct word volume_capabilities[] = {
    {"deny", CAN_NOTHING}, {"mount-readonly", CAN_READ}, {"mount-readwrite", CAN_READ | CAN_WRITE}, {0}};

static const struct word pool_capabilities[] = {
    {"deny", CAN_NOTHING}, {"read", CAN_READ}, {"write", CAN_WRITE}, {"delete", CAN_DELETE}, {0}};

static const struct word plain_policies[] = {
    {"deny", CAN_NOTHING}, {"read", CAN_READ}, {"write", CAN_READ | CAN_WRITE | CAN_DELETE}, {0}};

static const struct word plugin_policies[] = {
    {"deny", CAN_NOTHING}, {"list", CAN_LIST}, {"read", CAN_READ}, {"write", CAN_READ | CAN_WRITE}, {0}};

static const struct word no_words[] = {{0}};

static const struct grammar {
    const char *block;
    size_t label_count;
    const struct word *policies, *capabilities;
} grammars[] = {
    [RULE_NAMESPACE] = {"namespace", 1, namespace_policies, namespace_capabilities},
    [RULE_VARIABLES] = {"path", 1, no_words, path_capabilities},
    [RULE_HOST_VOLUME] = {"host_volume", 1, plain_policies, volume_capabilities},
    [RULE_NODE_POOL] = {"node_pool", 1, plain_policies, pool_capabilities},
    [RULE_NODE] = {"node", 0, plain_policies, no_words},
    [RULE_AGENT] = {"agent", 0, plain_policies, no_words},
    [RULE_OPERATOR] = {"operator", 0, plain_policies, no_words},
    [RULE_QUOTA] = {"quota", 0, plain_policies, no_words},
    [RULE_PLUGIN] = {"plugin", 0, plugin_policies, no_words},
};

struct parser {
    struct rules *rules;
    struct diagnostics *problems;
};

static unsigned read_word(const struct parser *parser, const struct grammar *grammar,
                          const struct hcl_attribute *attribute, const struct word *words, const char *text)
{
    AUTO(buf_clear) struct buf known = {0};
    for (; words->text; words++) {
        if (text_equal(words->text, text))
            return words->capabilities;
        buf_printf(&known, "%s%s", known.len ? ", " : "", words->text);
    }
    diagnostics_error(parser->problems, attribute->value_span, "in a %s rule, \"%s\" takes %s; not \"%s\"",
                      grammar->block, attribute->name, buf_text(&known), text_or_empty(text));
    return 0;
}

static unsigned read_attribute(const struct parser *parser, const struct grammar *grammar,
                               const struct hcl_attribute *attribute)
{
    struct hcl_decoder decoder = {.diagnostics = parser->problems};
    unsigned capabilities = 0;
    if (text_equal(attribute->name, "policy") && grammar->policies->text) {
        AUTO(free_text) char *policy = NULL;
        if (hcl_decode_attribute(&decoder, attribute, &type_string, &policy) == 0 && !text_is_empty(policy))
            capabilities = read_word(parser, grammar, attribute, grammar->policies, policy);
    } else if (text_equal(attribute->name, "capabilities") && grammar->capabilities->text) {
        AUTO(strlist_clear) struct strlist words = {0};
        hcl_decode_attribute(&decoder, attribute, &type_strlist, &words);
        vec_each (word, &words)
            capabilities |= read_word(parser, grammar, attribute, grammar->capabilities, *word);
    } else {
        diagnostics_error(parser->problems, attribute->name_span, "a %s rule has no \"%s\"", grammar->block,
                          attribute->name);
    }
    return capabilities;
}

static void read_blocks(const struct parser *parser, const struct hcl_body *body, const char *namespace);

static void read_rule(const struct parser *parser, enum rule_kind kind, const struct hcl_instance *block,
                      const char *namespace)
{
    const struct grammar *grammar = &grammars[kind];
    char *label = block->labels[0].text;
    if (grammar->label_count > 0 && text_is_empty(label))
        diagnostics_error(parser->problems, block->labels[0].span, "a %s rule needs a name", grammar->block);
    if (kind == RULE_VARIABLES && text_starts_with(label, "/"))
        diagnostics_error(parser->problems, block->labels[0].span,
                          "no variable's path starts with \"/\", so this rule would never apply");

    struct rule rule = {kind, namespace ? (char *)namespace : label, namespace ? label : NULL};
    vec_each (attribute, &block->body->attributes)
        rule.capabilities |= read_attribute(parser, grammar, attribute);
    rules_add(parser->rules, rule);

    vec_each (inner, &block->body->blocks) {
        if (kind == RULE_NAMESPACE && text_equal(inner->type, "variables") && inner->labels.len == 0)
            read_blocks(parser, &inner->body, text_or_empty(label));
        else
            diagnostics_error(parser->problems, inner->type_span, "a %s rule has no \"%s\" block",
                              grammar->block, inner->type);
    }
}

static void read_block(const struct parser *parser, const struct hcl_block *block, const char *namespace)
{
    struct suggestion suggestion = {block->type};
    for (size_t kind = 0; kind < ARRAY_LEN(grammars); kind++) {
        if ((kind == RULE_VARIABLES) != (namespace != NULL))
            continue;
        suggestion_offer(&suggestion, grammars[kind].block);
        if (!text_equal(block->type, grammars[kind].block))
            continue;
        AUTO(free_vec) struct hcl_instances instances = {0};
        hcl_block_unfold(block, grammars[kind].label_count, &instances, parser->problems);
        vec_each (instance, &instances)
            read_rule(parser, (enum rule_kind)kind, instance, namespace);
        return;
    }
    AUTO(free_text)
    char *hint = suggestion.best ? text_format("; did you mean \"%s\"?", suggestion.best) : NULL;
    diagnostics_error(parser->problems, block->type_span, "unknown rule \"%s\"%s", block->type,
                      text_or_empty(hint));
}

/* The whole policy; or with `namespace`, the `variables` block of that one's rule. */
static void read_blocks(const struct parser *parser, const struct hcl_body *body, const char *namespace)
{
    vec_each (attribute, &body->attributes)
        if (attribute->value.kind != VALUE_NULL)
            diagnostics_error(parser->problems, attribute->name_span, "\"%s\" must be inside a rule",
                              attribute->name);
    vec_each (block, &body->blocks)
        read_block(parser, block, namespace);
}

int acl_policy_parse(const char *name, const char *text, struct rules *rules, struct diagnostics *problems)
{
    size_t errors_before = problems->errors;
    AUTO(buf_clear) struct buf normal = {0};
    buf_add_text(&normal, text_or_empty(text));
    utf8_normalize_file(&normal);
    struct source source = {name, buf_text(&normal), normal.len};
    AUTO(hcl_body_clear) struct hcl_body body = {0};
    hcl_read(&source, &(struct hcl_options){.version = HCL_1}, &body, problems);
    read_blocks(&(struct parser){rules, problems}, &body, NULL);
    return problems->errors > errors_before ? -1 : 0;
}
