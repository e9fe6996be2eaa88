/* From a syntax tree to an evaluated body, with dynamic blocks expanded. */
#include "lang/hcl/declarations.h"

#include <string.h>

/* What a result is taken to cost in memory, here and in the struct that it is decoded into. */
enum {
    BYTES_PER_BLOCK = 768,
    BYTES_PER_ATTRIBUTE = 256,
    COPIES_OF_A_VALUE = 3,
};

static void fill_body(struct eval *eval, const struct item *block, struct hcl_body *body, bool is_file);

static bool reserve(struct eval *eval, struct span where, size_t bytes)
{
    eval->bytes_outside += bytes;
    return eval_spend(eval, where, 1);
}

static void add_attribute(struct eval *eval, const struct item *item, struct hcl_body *body)
{
    const struct term *term = eval_expr(eval, item->value);
    size_t bytes = BYTES_PER_ATTRIBUTE + COPIES_OF_A_VALUE * (strlen(item->name) + (term ? term->weight : 0));
    if (!reserve(eval, item->name_span, bytes))
        return;
    *vec_add(&body->attributes) = (struct hcl_attribute){
        .name = text_dup(item->name),
        .value = term_to_value(term ? term : &term_null),
        .name_span = item->name_span,
        .value_span = item->value->span,
        .version = body->version,
        .is_object_literal = item->value->kind == EXPR_OBJECT,
        .failed = !term,
    };
}

/* NULL when memory has run out. */
static struct hcl_block *open_block(struct eval *eval, struct hcl_body *parent, const char *type,
                                    struct span where)
{
    if (!reserve(eval, where, BYTES_PER_BLOCK + strlen(type)))
        return NULL;
    struct hcl_block *block = vec_add(&parent->blocks);
    *block = (struct hcl_block){text_dup(type), where, .assigned = parent->from_json};
    block->body =
        (struct hcl_body){.span = where, .version = parent->version, .from_json = parent->from_json};
    return block;
}

static void add_label(struct eval *eval, struct hcl_block *block, const char *text, struct span where)
{
    if (reserve(eval, where, BYTES_PER_ATTRIBUTE + COPIES_OF_A_VALUE * strlen(text)))
        vec_push(&block->labels, (struct hcl_label){text_dup(text), where});
}

static void add_block(struct eval *eval, const struct item *item, struct hcl_body *parent)
{
    struct hcl_block *block = open_block(eval, parent, item->name, item->name_span);
    if (!block)
        return;
    block->in_list = item->in_list;
    for (const struct item_label *label = item->labels; label; label = label->next) {
        add_label(eval, block, label->text, label->span);
        block->body.span.end = label->span.end;
    }
    fill_body(eval, item, &block->body, false);
}

struct dynamic {
    const struct item_label *type;
    const char *iterator;
    const struct expr *for_each, *labels;
    const struct item *content;
};

static bool read_dynamic(struct eval *eval, const struct item *item, struct dynamic *out)
{
    if (!item_check(eval, item, 1, (const char *const[]){"for_each", "iterator", "labels", NULL},
                    (const char *const[]){"content", NULL}))
        return false;
    *out = (struct dynamic){item->labels, item->labels->text, item_required(eval, item, "for_each"),
                            item_attribute(item, "labels")};
    const struct expr *iterator = item_attribute(item, "iterator");
    if (iterator && iterator->kind != EXPR_NAME)
        return eval_fail(eval, iterator->span, "the iterator is one name, without quotes");
    if (iterator)
        out->iterator = iterator->name;
    size_t contents = 0;
    for (const struct item *child = item->first; child; child = child->next) {
        if (!child->value) {
            out->content = child;
            contents++;
        }
    }
    if (contents != 1 || out->content->labels)
        return eval_fail(eval, item->name_span,
                         "a \"dynamic\" block needs exactly one \"content\" block, without labels");
    return out->for_each;
}

static bool add_generated(struct eval *eval, const struct dynamic *dynamic, struct hcl_body *parent)
{
    const struct term *labels = NULL;
    if (dynamic->labels) {
        const struct term *type = type_collection(&eval->arena, TERM_LIST, type_primitive(TERM_STRING));
        labels =
            eval_convert(eval, eval_expr(eval, dynamic->labels), type, dynamic->labels->span, "the labels");
        if (!labels)
            return false;
        if (labels->len > HCL_LABELS_MAX)
            return eval_fail(eval, dynamic->labels->span, "no block takes more than %d labels",
                             HCL_LABELS_MAX);
        for (size_t i = 0; i < labels->len; i++)
            if (labels->items[i]->kind == TERM_NULL)
                return eval_fail(eval, dynamic->labels->span, "a label must not be null");
    }
    struct hcl_block *block = open_block(eval, parent, dynamic->type->text, dynamic->type->span);
    if (!block)
        return false;
    block->in_list = parent->from_json;
    for (size_t i = 0; labels && i < labels->len; i++)
        add_label(eval, block, labels->items[i]->text, dynamic->labels->span);
    fill_body(eval, dynamic->content, &block->body, false);
    return true;
}

static bool expand_dynamic(struct eval *eval, const struct item *item, struct hcl_body *parent)
{
    struct dynamic dynamic = {0};
    const struct term *collection =
        read_dynamic(eval, item, &dynamic) ? eval_collection(eval, dynamic.for_each) : NULL;
    struct binding binding = {dynamic.iterator, NULL, eval->bindings};
    size_t errors = eval->diagnostics->errors;
    bool succeeded = collection;
    for (size_t i = 0; succeeded && i < collection->len; i++) {
        struct term_pair members[] = {{"key", eval_item_key(eval, collection, i)},
                                      {"value", collection->items[i]}};
        binding.value = term_mapping(&eval->arena, TERM_OBJECT, &(struct term_pairs){members, 2});
        eval->bindings = &binding;
        /* One round's errors are enough: the next would repeat them. */
        succeeded = add_generated(eval, &dynamic, parent) && eval->diagnostics->errors == errors;
        eval->bindings = binding.outer;
    }
    return succeeded;
}

static void fill_body(struct eval *eval, const struct item *block, struct hcl_body *body, bool is_file)
{
    body->incomplete = block->incomplete;
    for (const struct item *item = block->first; item && eval_spend(eval, item->name_span, 4);
         item = item->next) {
        if (item->value)
            add_attribute(eval, item, body);
        else if (body->version == HCL_2 && item_is_block(item, "dynamic"))
            body->incomplete = !expand_dynamic(eval, item, body) || body->incomplete;
        else if (body->version == HCL_1 || !is_file || !item_is_declaration(item))
            add_block(eval, item, body);
    }
}

static void evaluate_file(struct eval *eval, const struct item *file, const struct hcl_options *options,
                          struct hcl_body *out)
{
    if (options->version == HCL_2) {
        eval->declarations_lost = file->incomplete;
        for (const struct item *item = file->first; item; item = item->next)
            eval->declarations_lost =
                eval->declarations_lost || (item_is_declaration(item) && item->incomplete);
        define_variables(eval, file, options);
        define_locals(eval, file);
    }
    out->span = file->name_span;
    fill_body(eval, file, out, true);
    if (eval->exhausted) {
        hcl_body_clear(out);
        out->incomplete = true;
    }
}

int hcl_read(const struct source *source, const struct hcl_options *options, struct hcl_body *out,
             struct diagnostics *diagnostics)
{
    size_t errors = diagnostics->errors;
    *out = (struct hcl_body){.version = options->version, .incomplete = true};
    if (hcl_check_source(source, diagnostics) < 0)
        return -1;
    out->from_json = hcl_source_is_json(source);
    if (options->version == HCL_1 && !out->from_json) {
        parse_hcl1(source, out, diagnostics);
    } else {
        AUTO(eval_clear) struct eval eval = {.diagnostics = diagnostics, .host = &options->host};
        const struct item *file = out->from_json
                                      ? parse_json(&eval.arena, source, options->version, false, diagnostics)
                                      : parse_native(&eval.arena, source, NULL, diagnostics);
        if (file)
            evaluate_file(&eval, file, options, out);
    }
    return diagnostics->errors > errors ? -1 : 0;
}

int hcl_expand(const char *text, hcl_lookup *lookup, void *context, struct buf *out, struct error *err)
{
    struct source source = {NULL, text_or_empty(text), strlen(text_or_empty(text))};
    if (!strstr(source.text, "${") && !strstr(source.text, "%{")) {
        buf_add(out, source.text, source.len);
        return 0;
    }
    AUTO(diagnostics_clear) struct diagnostics diagnostics = {0};
    AUTO(eval_clear)
    struct eval eval = {.diagnostics = &diagnostics,
                        .host = &(struct hcl_host){0},
                        .unknown_names = UNKNOWN_NAMES_LOOKED_UP,
                        .lookup = lookup,
                        .lookup_context = context};
    const struct expr *expr = hcl_check_source(&source, &diagnostics) == 0
                                  ? parse_lone_template(&eval.arena, &source, &diagnostics)
                                  : NULL;
    const struct term *result = expr ? eval_as(&eval, expr, TERM_STRING, "the result") : NULL;
    if (result) {
        buf_add(out, result->text, result->len);
        return 0;
    }
    const struct diagnostic *first = diagnostics.items;
    while (first->severity != SEVERITY_ERROR)
        first++;
    /* The usual advice is what a job's author has often done already: this is the text's second reading. */
    const char *advice = strstr(first->message, " (write a literal ");
    if (!advice)
        return error_of_kind(err, ERROR_INVALID, "%s", first->message);
    return error_of_kind(err, ERROR_INVALID, "%.*s (%s)", (int)(advice - first->message), first->message,
                         "the node reads config again, so in an HCL2 file a literal \"${\" is \"$$${\", and "
                         "\"%{\" is \"%%%{\"");
}
