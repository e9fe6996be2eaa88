/* Input variables: their declarations, the values that the user passes, and their validation.
 * A variable is `settled` once a value has been offered for it, even one that was refused. */
#include "lang/hcl/declarations.h"

#include <string.h>

static void assign(struct eval *eval, struct definition *variable, const struct term *value,
                   struct span where, const char *origin)
{
    variable->settled = true;
    AUTO(free_text) char *role = text_format("%s variable \"%s\"", origin, variable->name);
    if (value && value->kind == TERM_NULL)
        variable->value = term_convert(&eval->arena, value, variable->type, NULL);
    else
        variable->value = eval_convert(eval, value, variable->type, where, role);
}

/* Without a declared type, a variable has the type of its default. */
static void set_default(struct eval *eval, struct definition *variable, const struct expr *expr, bool typed)
{
    const struct term *value = eval_expr(eval, expr);
    const struct term *type = value && !typed ? type_unify(&eval->arena, &(struct terms){&value, 1}) : NULL;
    if (type)
        variable->type = type;
    assign(eval, variable, value, expr->span, "the default of");
}

static struct definition *declare(struct eval *eval, const char *name, const struct item *item)
{
    if (dict_get(&eval->variables.by_name, name)) {
        if (!item->value || item->value->kind != EXPR_INVALID)
            eval_fail(eval, item->labels ? item->labels->span : item->name_span,
                      "variable \"%s\" is declared twice", name);
        return NULL;
    }
    struct definition *variable = definitions_add(eval, &eval->variables, name, item);
    variable->type = type_primitive(TERM_NULL);
    return variable;
}

static void declare_variable(struct eval *eval, const struct item *block)
{
    bool valid = item_check(eval, block, 1, (const char *const[]){"type", "default", "description", NULL},
                            (const char *const[]){"validation", NULL});
    struct definition *variable = block->labels ? declare(eval, block->labels->text, block) : NULL;
    if (!variable)
        return;
    variable->settled = !valid || block->incomplete;
    struct source name = {NULL, variable->name, strlen(variable->name)};
    if (name.len == 0 || hcl_name_end(&name, 0) != name.len)
        eval_fail(eval, block->labels->span,
                  "a variable's name starts with a letter, and holds only letters, digits, \"_\" and \"-\"");
    const struct expr *description = item_attribute(block, "description");
    if (description)
        eval_as(eval, description, TERM_STRING, "the description");
    const struct expr *constraint = item_attribute(block, "type");
    const struct term *type = constraint ? eval_type(eval, constraint) : NULL;
    if (type)
        variable->type = type;
    const struct expr *fallback = item_attribute(block, "default");
    if (fallback)
        set_default(eval, variable, fallback, constraint);
}

static void declare_variables(struct eval *eval, const struct item *block)
{
    item_check(eval, block, 0, NULL, (const char *const[]){NULL});
    for (const struct item *item = block->first; item; item = item->next) {
        struct definition *variable = item->value ? declare(eval, item->name, item) : NULL;
        if (variable)
            set_default(eval, variable, item->value, false);
    }
}

/* From -var or the environment: plain text, unless the variable holds a collection. */
static void assign_text(struct eval *eval, struct definition *variable, const char *text, const char *origin)
{
    AUTO(free_text) char *name = text_format("<value of %s>", variable->name);
    struct source source = {name, text, strlen(text)};
    const struct term *value = NULL;
    bool is_text = hcl_check_source(&source, eval->diagnostics) == 0;
    if (is_text && term_is_collection(variable->type)) {
        const struct expr *expr = parse_lone_expression(&eval->arena, &source, eval->diagnostics);
        value = expr ? eval_expr(eval, expr) : NULL;
    } else if (is_text) {
        value = term_text(&eval->arena, text);
    }
    assign(eval, variable, value, variable->item->name_span, origin);
}

static void read_environment(struct eval *eval, const char *const *environment)
{
    for (const char *const *entry = environment; entry && *entry; entry++) {
        const char *setting = text_after(*entry, "NOMAD_VAR_");
        const char *equals = setting ? strchr(setting, '=') : NULL;
        if (!equals)
            continue;
        AUTO(free_text) char *name = mem_dup(setting, (size_t)(equals - setting));
        struct definition *variable = dict_get(&eval->variables.by_name, name);
        if (variable)
            assign_text(eval, variable, equals + 1, "the NOMAD_VAR_ value of");
    }
}

static void report_undeclared(struct eval *eval, const char *name, struct span where, const char *origin)
{
    struct suggestion suggestion = {name};
    suggest_definition(eval, &eval->variables, &suggestion);
    AUTO(free_text)
    char *hint = suggestion.best ? text_format("; did you mean \"%s\"?", suggestion.best) : NULL;
    if (!eval->declarations_lost)
        eval_fail(eval, where, "%s sets \"%s\", which no \"variable\" block declares%s", origin, name,
                  text_or_empty(hint));
}

static void read_variable_file(struct eval *eval, const struct source *source, bool allow_undeclared)
{
    if (hcl_check_source(source, eval->diagnostics) < 0)
        return;
    const struct item *file = hcl_source_is_json(source)
                                  ? parse_json(&eval->arena, source, HCL_2, true, eval->diagnostics)
                                  : parse_native(&eval->arena, source, NULL, eval->diagnostics);
    for (const struct item *item = file ? file->first : NULL; item; item = item->next) {
        struct definition *variable = dict_get(&eval->variables.by_name, item->name);
        if (!item->value)
            eval_fail(eval, item->name_span, "a variable file holds only assignments, such as %s = { ... }",
                      item->name);
        else if (variable)
            assign(eval, variable, eval_expr(eval, item->value), item->value->span, "the value of");
        else if (!allow_undeclared)
            report_undeclared(eval, item->name, item->name_span, "the variable file");
    }
}

static void read_inputs(struct eval *eval, const struct hcl_options *options)
{
    read_environment(eval, options->environment);
    for (size_t i = 0; i < options->variable_file_count; i++)
        read_variable_file(eval, &options->variable_files[i], options->allow_undeclared);
    for (size_t i = 0; options->variables && i < options->variables->len; i++) {
        const char *name = options->variables->items[i].key;
        struct definition *variable = dict_get(&eval->variables.by_name, name);
        if (variable)
            assign_text(eval, variable, text_or_empty(options->variables->items[i].value),
                        "the -var value of");
        else
            report_undeclared(eval, name, (struct span){0}, "-var");
    }
}

static void validate(struct eval *eval, const struct definition *variable, const struct item *rule)
{
    item_check(eval, rule, 0, (const char *const[]){"condition", "error_message", NULL},
               (const char *const[]){NULL});
    const struct expr *condition = item_required(eval, rule, "condition");
    const struct expr *message = item_required(eval, rule, "error_message");
    if (!condition || !message || !variable->value)
        return;
    const struct term *holds = eval_as(eval, condition, TERM_BOOL, "the condition");
    const struct term *text =
        holds && !holds->boolean ? eval_as(eval, message, TERM_STRING, "the message") : NULL;
    if (text)
        eval_fail(eval, condition->span, "invalid value for variable \"%s\": %s", variable->name, text->text);
}

void define_variables(struct eval *eval, const struct item *file, const struct hcl_options *options)
{
    eval->unknown_names = UNKNOWN_NAMES_REFUSED;
    for (const struct item *block = file->first; block; block = block->next) {
        if (item_is_block(block, "variable"))
            declare_variable(eval, block);
        else if (item_is_block(block, "variables"))
            declare_variables(eval, block);
    }
    read_inputs(eval, options);
    eval->unknown_names = UNKNOWN_NAMES_KEPT;

    vec_each (each, &eval->variables.in_order) {
        struct definition *variable = *each;
        if (!variable->settled)
            eval_fail(eval, variable->item->labels->span,
                      "variable \"%s\" has no value: give it a default, or set it with -var, -var-file or "
                      "NOMAD_VAR_%s",
                      variable->name, variable->name);
        variable->settled = true;
    }
    vec_each (variable, &eval->variables.in_order)
        for (const struct item *rule = (*variable)->item->first; rule; rule = rule->next)
            if (item_is_block(rule, "validation"))
                validate(eval, *variable, rule);
}
