/* Base64, digests, JSON, YAML and TOML. */
#include "base/encoding.h"
#include "base/unicode.h"
#include "lang/template/formats.h"
#include "lang/template/library.h"

#include <openssl/evp.h>
#include <string.h>

enum alphabet {
    STANDARD,
    URL_SAFE
};

static const struct datum *run_base64_encode(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    (args.variant == URL_SAFE ? buf_add_base64url : buf_add_base64)(&out, args.at[0]->text, args.at[0]->len);
    return render_string(r, &out);
}

static const struct datum *run_base64_decode(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    if (!base64_decode(args.at[0]->text, args.at[0]->len, &out))
        return render_fail(r, "the text is not base64");
    return render_string(r, &out);
}

enum digest {
    DIGEST_MD5,
    DIGEST_SHA1,
    DIGEST_SHA256
};

static const struct datum *run_digest(struct render *r, struct args args)
{
    static const char *const names[] = {"MD5", "SHA1", "SHA256"};
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t size = 0;
    if (!EVP_Q_digest(NULL, names[args.variant], NULL, args.at[0]->text, args.at[0]->len, digest, &size))
        return render_fail(r, "this machine's OpenSSL does not offer the algorithm");
    AUTO(buf_clear) struct buf out = {0};
    buf_add_hex(&out, digest, size);
    return render_spend(r, 60) ? render_string(r, &out) : NULL;
}

enum reading {
    EMPTY_IS_MAP,
    BAD_IS_NIL,
    STRICT
};

static const struct datum *run_parse_json(struct render *r, struct args args)
{
    if (args.variant == EMPTY_IS_MAP && args.at[0]->len == 0)
        return datum_new(r->arena, DATUM_MAP, NULL);
    struct error err = {0};
    const struct datum *datum = format_read_json(r, args.at[0]->text, args.at[0]->len, false, &err);
    return datum ? datum : args.variant == BAD_IS_NIL ? &datum_nil : render_fail(r, "%s", err.message);
}

static const struct datum *run_parse_yaml(struct render *r, struct args args)
{
    const struct datum *text = args.at[0];
    if (unicode_leading_space(text->text, text->len) == text->len)
        return datum_new(r->arena, DATUM_MAP, NULL);
    return format_read_yaml(r, text->text, text->len);
}

static const struct datum *run_to_json(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    return format_write_json(r, args.at[0], (unsigned)args.variant, &out) ? render_string(r, &out) : NULL;
}

static const struct datum *without_last_space(struct render *r, struct buf *text)
{
    buf_truncate(text, text->len - unicode_trailing_space(buf_text(text), text->len));
    return render_string(r, text);
}

static const struct datum *run_to_yaml(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    return format_write_yaml(r, args.at[0], &out) ? without_last_space(r, &out) : NULL;
}

static const struct datum *run_to_toml(struct render *r, struct args args)
{
    AUTO(buf_clear) struct buf out = {0};
    if (!datum_has_members(args.at[0]))
        return render_fail(r, "a TOML document must be a map, not %s", datum_kind_name(args.at[0]));
    return format_write_toml(r, args.at[0], &out) ? without_last_space(r, &out) : NULL;
}

const struct template_function template_encoding_functions[] = {
    {"base64Encode", "s", run_base64_encode, STANDARD},
    {"base64URLEncode", "s", run_base64_encode, URL_SAFE},
    {"base64Decode", "s", run_base64_decode},
    {"base64URLDecode", "s", run_base64_decode},
    {"md5sum", "s", run_digest, DIGEST_MD5},
    {"sha256Hex", "s", run_digest, DIGEST_SHA256},
    {"parseJSON", "s", run_parse_json, EMPTY_IS_MAP},
    {"parseYAML", "s", run_parse_yaml},
    {"toJSON", "a", run_to_json},
    {"toJSONPretty", "a", run_to_json, STYLE_INDENTED},
    {"toUnescapedJSON", "a", run_to_json, STYLE_UNESCAPED},
    {"toUnescapedJSONPretty", "a", run_to_json, STYLE_INDENTED | STYLE_UNESCAPED},
    {"toYAML", "a", run_to_yaml},
    {"toTOML", "a", run_to_toml},
    {"sprig_b64enc", "s", run_base64_encode, STANDARD},
    {"sprig_b64dec", "s", run_base64_decode},
    {"sprig_sha1sum", "s", run_digest, DIGEST_SHA1},
    {"sprig_sha256sum", "s", run_digest, DIGEST_SHA256},
    {"sprig_fromJson", "s", run_parse_json, BAD_IS_NIL},
    {"sprig_mustFromJson", "s", run_parse_json, STRICT},
    {"sprig_toJson", "a", run_to_json},
    {"sprig_toPrettyJson", "a", run_to_json, STYLE_INDENTED},
    {"sprig_toRawJson", "a", run_to_json, STYLE_UNESCAPED},
    {0},
};
