/* Pipelines, and their operands. */
#include "lang/template/render.h"

#include <string.h>

enum {
    BINDINGS_PER_STEP = 16
};

/* What a function or a method is given: the operands after it, and the value of the stage before. */
struct inputs {
    const struct operand *operands;
    const struct datum *piped;
};

static const struct datum *evaluate(struct render *r, const struct operand *operand, const struct datum *dot,
                                    struct inputs inputs);

static struct binding *find_binding(struct render *r, const struct symbol *symbol)
{
    for (size_t at = r->bindings.len; at-- > r->first_binding;)
        if (r->bindings.items[at].symbol == symbol)
            return render_spend(r, (r->bindings.len - at) / BINDINGS_PER_STEP) ? &r->bindings.items[at]
                                                                               : NULL;
    return render_fail(r, "%.40s is an undefined variable", symbol->name);
}

bool render_bind(struct render *r, const struct pipeline *pipeline, size_t which, const struct datum *value)
{
    const struct symbol *symbol = pipeline->variables[which];
    struct binding *binding = pipeline->assigns ? find_binding(r, symbol) : vec_add(&r->bindings);
    if (binding)
        *binding = (struct binding){symbol, value};
    return binding && render_spend(r, 2);
}

static const struct datum *call(struct render *r, const struct template_function *function,
                                const struct datum *receiver, const struct datum *dot, struct inputs inputs)
{
    size_t at = r->at;
    size_t count = 2;
    for (const struct operand *operand = inputs.operands; operand; operand = operand->next)
        count++;
    AUTO(free_memory) const struct datum **values = mem_alloc(count, sizeof(void *));
    struct args args = {values};
    if (receiver)
        values[args.count++] = receiver;
    for (const struct operand *operand = inputs.operands; operand; operand = operand->next) {
        const struct datum *value = evaluate(r, operand, dot, (struct inputs){0});
        if (!value || ((function->flags & FUNCTION_IS_LAZY) && datum_is_true(value) == function->variant))
            return value;
        values[args.count++] = value;
    }
    if (inputs.piped)
        values[args.count++] = inputs.piped;
    r->at = at;
    return render_call(r, function, args);
}

static const struct template_function *find_method(const struct datum *receiver, const char *name)
{
    const struct template_function *method = receiver->type ? receiver->type->methods : NULL;
    while (method && method->name && strcmp(method->name, name) != 0)
        method++;
    return method && method->name ? method : NULL;
}

static const struct datum *fail_for_field(struct render *r, const struct datum *receiver, const char *name)
{
    if (receiver->kind != DATUM_RECORD)
        return render_fail(r, "cannot take the field .%.40s of %s", name, datum_kind_name(receiver));
    AUTO(buf_clear) struct buf names = {0};
    for (size_t i = 0; i < receiver->len; i++)
        buf_printf(&names, " .%s", receiver->members[i].key);
    return render_fail(r, "there is no field .%.40s, only%s", name, receiver->len ? names.data : " methods");
}

static const struct datum *select_field(struct render *r, const struct datum *receiver, const char *name,
                                        const struct datum *dot, struct inputs inputs)
{
    const struct template_function *method = find_method(receiver, name);
    if (method)
        return call(r, method, receiver, dot, inputs);
    if (receiver->kind != DATUM_NOTHING && !datum_has_members(receiver))
        return fail_for_field(r, receiver, name);
    if (receiver->kind != DATUM_NOTHING && (inputs.operands || inputs.piped))
        return render_fail(r, ".%.40s is not a method, and takes no arguments", name);
    const struct datum *member = datum_get(receiver, name);
    if (member)
        return member;
    if (receiver->kind == DATUM_RECORD)
        return fail_for_field(r, receiver, name);
    if (r->host->error_on_missing_key)
        return render_fail(r, "map has no entry for key \"%.100s\"", name);
    /* Nomad renders with Go's missingkey=zero. */
    return receiver->type && receiver->type->zero ? receiver->type->zero : &datum_nothing;
}

static const struct datum *evaluate_term(struct render *r, const struct operand *operand,
                                         const struct datum *dot, struct inputs inputs)
{
    if (operand->kind == OPERAND_FUNCTION)
        return call(r, operand->function, NULL, dot, inputs);
    if (inputs.operands || inputs.piped)
        return render_fail(r, "this is not a function, and takes no arguments");
    if (operand->kind == OPERAND_DOT)
        return dot;
    if (operand->kind == OPERAND_CONSTANT)
        return operand->constant ? operand->constant : render_fail(r, "the integer is too large");
    if (operand->kind == OPERAND_PIPELINE)
        return render_pipeline(r, operand->pipeline, dot);
    const struct binding *binding = find_binding(r, operand->variable);
    return binding ? binding->value : NULL;
}

static const struct datum *evaluate(struct render *r, const struct operand *operand, const struct datum *dot,
                                    struct inputs inputs)
{
    r->at = operand->at;
    if (!render_spend(r, 1))
        return NULL;
    const struct inputs none = {0};
    const struct datum *value = evaluate_term(r, operand, dot, operand->fields ? none : inputs);
    for (const struct selector *field = operand->fields; value && field; field = field->next) {
        r->at = operand->at;
        if (!render_spend(r, 2 + field->len / BYTES_PER_STEP))
            return NULL;
        value = select_field(r, value, field->name, dot, field->next ? none : inputs);
    }
    return value;
}

/* Without binding its variables. */
static const struct datum *render_stages(struct render *r, const struct pipeline *pipeline,
                                         const struct datum *dot)
{
    const struct datum *value = NULL;
    render_descend(r);
    for (const struct stage *stage = pipeline->stages; stage && !r->failed; stage = stage->next) {
        const struct operand *first = stage->operands;
        r->at = first->at;
        if (first->kind == OPERAND_CONSTANT && first->constant == &datum_nil)
            render_fail(r, "nil is not a command");
        value = evaluate(r, first, dot, (struct inputs){first->next, value});
        value = value && value->kind == DATUM_NIL ? &datum_nothing : value;
    }
    r->depth--;
    return r->failed ? NULL : value;
}

const struct datum *render_pipeline(struct render *r, const struct pipeline *pipeline,
                                    const struct datum *dot)
{
    const struct datum *value = render_stages(r, pipeline, dot);
    for (size_t i = 0; value && i < pipeline->variable_count; i++)
        if (!render_bind(r, pipeline, i, value))
            return NULL;
    return value;
}
