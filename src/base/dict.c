#include "base/dict.h"

#include "base/entropy.h"
#include "base/hash.h"
#include "base/text.h"

#include <string.h>

/* Open addressing. A slot with a hash but no key is a tombstone. */
struct dict_slot {
    uint64_t hash;
    char *key;
    void *value;
};

static uint64_t hash_key[2];

__attribute__((constructor)) static void seed_hash(void)
{
    entropy_fill(hash_key, sizeof hash_key);
}

static uint64_t hash_of(const char *key)
{
    return hash_for_table(hash_key, key, key ? strlen(key) : 0) | UINT64_C(1) << 63;
}

/* The key's slot, or the unused one where the search for it ends. */
static struct dict_slot *probe(const struct dict *dict, uint64_t hash, const char *key)
{
    for (size_t at = hash;; at++) {
        struct dict_slot *slot = &dict->slots[at & (dict->capacity - 1)];
        if (slot->hash == 0 || (slot->hash == hash && slot->key && text_equal(slot->key, key)))
            return slot;
    }
}

static void rebuild(struct dict *dict)
{
    struct dict old = *dict;
    dict->capacity = 8;
    while (dict->capacity < (dict->len + 1) * 2)
        dict->capacity *= 2;
    dict->slots = mem_alloc(dict->capacity, sizeof *dict->slots);
    dict->used = dict->len;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].key)
            *probe(dict, old.slots[i].hash, old.slots[i].key) = old.slots[i];
    mem_free(old.slots);
}

void *dict_get(const struct dict *dict, const char *key)
{
    return dict->len ? probe(dict, hash_of(key), key)->value : NULL;
}

void *dict_put(struct dict *dict, const char *key, void *value)
{
    if (dict->used >= dict->capacity / 4 * 3)
        rebuild(dict);
    uint64_t hash = hash_of(key);
    struct dict_slot *slot = probe(dict, hash, key);
    void *previous = slot->value;
    if (!slot->key) {
        *slot = (struct dict_slot){.hash = hash, .key = text_dup(text_or_empty(key))};
        dict->len++;
        dict->used++;
    }
    slot->value = value;
    return previous;
}

void *dict_remove(struct dict *dict, const char *key)
{
    struct dict_slot *slot = dict->len ? probe(dict, hash_of(key), key) : NULL;
    if (!slot || !slot->key)
        return NULL;
    free_text(&slot->key);
    dict->len--;
    return TAKE(slot->value);
}

void dict_clear(struct dict *dict)
{
    for (size_t i = 0; i < dict->capacity; i++)
        mem_free(dict->slots[i].key);
    mem_free(dict->slots);
    *dict = (struct dict){0};
}

void *dict_next(const struct dict *dict, size_t *position, const char **key)
{
    while (*position < dict->capacity) {
        const struct dict_slot *slot = &dict->slots[(*position)++];
        if (!slot->key)
            continue;
        if (key)
            *key = slot->key;
        return slot->value;
    }
    return NULL;
}
