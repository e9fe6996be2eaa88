#include "node/identity.h"

#include "base/entropy.h"
#include "base/file.h"
#include "base/json.h"

#include <errno.h>
#include <string.h>

enum {
    IDENTITY_VERSION = 1,
    IDENTITY_MAX_BYTES = 4096
};

static const struct field identity_fields[] = {
    {"Version", NULL, &type_int, offsetof(struct identity, version)},
    {"ID", NULL, &type_string, offsetof(struct identity, id)},
    {"Secret", NULL, &type_string, offsetof(struct identity, secret)},
    {0},
};
const struct type type_identity = STRUCT_TYPE(struct identity, identity_fields);

static int create(const char *path, struct identity *out, struct error *err)
{
    *out = (struct identity){IDENTITY_VERSION, text_dup(entropy_uuid().text), text_dup(entropy_uuid().text)};
    AUTO(free_text) char *text = json_encode_text(&type_identity, out, JSON_INTERNAL);
    return file_replace(path, text, strlen(text), 0600, err);
}

int identity_load(const char *state_dir, struct identity *out, struct error *err)
{
    AUTO(free_text) char *path = text_format("%s/identity.json", state_dir);
    AUTO(buf_clear) struct buf text = {0};
    if (file_read(path, IDENTITY_MAX_BYTES, &text, err) < 0)
        return err->system_code == ENOENT ? create(path, out, err) : -1;

    /* The decoder's message could quote the secret. */
    struct error unused;
    bool is_read = json_decode(&type_identity, buf_text(&text), text.len, JSON_INTERNAL, out, &unused) == 0;
    if (is_read && out->version > IDENTITY_VERSION)
        return error_set(err, "a newer muster wrote \"%s\": run that release again", path);
    if (!is_read || !uuid_is_valid(text_or_empty(out->id)) || text_is_empty(out->secret))
        return error_set(err, "\"%s\" is damaged: restore it, or remove it to join the cluster as a new node",
                         path);
    return 0;
}
