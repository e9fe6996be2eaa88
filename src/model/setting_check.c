#include "model/setting_check.h"

void setting_refuse(const struct setting_check *check, const char *setting, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO(free_text) char *problem = text_vformat(format, args);
    va_end(args);
    check->report(check->context, setting, problem);
}

void setting_want(const struct setting_check *check, const char *setting, const char *wanted,
                  const char *given)
{
    setting_refuse(check, setting, "must be %s, not \"%s\"", wanted, text_or_empty(given));
}

static bool is_negative(const struct type *type, const void *value)
{
    if (type->kind == TYPE_FLOAT)
        return *(const double *)value < 0;
    return (type->kind == TYPE_INT || type->kind == TYPE_DURATION) && *(const int64_t *)value < 0;
}

void setting_check_amounts(const struct setting_check *check, const char *prefix, const struct type *type,
                           const void *block)
{
    fields_each (field, type) {
        if (is_negative(field->type, field_in(block, field))) {
            AUTO(free_text) char *setting = text_format("%s%s", prefix, field->hcl_name);
            setting_refuse(check, setting, "must not be negative");
        }
    }
}
