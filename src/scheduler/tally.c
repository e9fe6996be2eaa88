#include "scheduler/tally.h"

#include "scheduler/feasibility.h"

static const char *value_of(const struct tally *tally, const struct node *node)
{
    /* The first case is only a short cut, for the tally that every placement reads. */
    return text_equal(tally->attribute, TALLY_BY_NODE) ? node->id : target_value(node, tally->attribute);
}

static int64_t count_of_value(const struct tally *tally, const char *value)
{
    const int64_t *count = dict_get(&tally->counts, value);
    return count ? *count : 0;
}

void tally_add_value(struct tally *tally, const char *value, int change)
{
    int64_t *count = dict_get(&tally->counts, value);
    if (!count)
        dict_put(&tally->counts, value, count = NEW(int64_t));
    *count += change;
}

void tally_add(struct tally *tally, const struct node *node, const char *group, int change)
{
    const char *value = value_of(tally, node);
    if (value && (!tally->group || text_equal(tally->group, group)))
        tally_add_value(tally, value, change);
}

int64_t tally_count(const struct tally *tally, const struct node *node)
{
    const char *value = value_of(tally, node);
    return value ? count_of_value(tally, value) : -1;
}

static double even_score(const struct tally *tally, int64_t used)
{
    int64_t most = 0;
    dict_each (count, &tally->counts, int64_t)
        most = MAX(most, *count);
    /* Each allocation less than the fullest value counts, but the first counts most. */
    return most == 0 ? 0 : used == most ? -1 : 1 - 0.5 / (double)(most - used);
}

static double targeted_score(const struct tally *tally, const struct spread *spread, const char *value,
                             int64_t count)
{
    /* The values that no target names share what is left. */
    int64_t percent = 100, used = 0;
    dict_each (each, &tally->counts, int64_t)
        used += *each;
    vec_each (target, &spread->targets) {
        if (text_equal(target->value, value)) {
            percent = target->percent;
            used = count_of_value(tally, value);
            break;
        }
        percent -= target->percent;
        used -= count_of_value(tally, text_or_empty(target->value));
    }
    double desired = (double)percent * (double)count / 100;
    return desired > 0 ? MAX(-1, (desired - (double)used - 0.5) / desired) : -1;
}

double tally_spread_score(const struct tally *tally, const struct spread *spread, const struct node *node,
                          int64_t count)
{
    const char *value = value_of(tally, node);
    if (!value)
        return -1;
    return spread->targets.len > 0 ? targeted_score(tally, spread, value, count)
                                   : even_score(tally, count_of_value(tally, value));
}

void tally_clear(struct tally *tally)
{
    dict_each (count, &tally->counts, int64_t)
        free(count);
    dict_clear(&tally->counts);
}
