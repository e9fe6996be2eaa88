#include "unit/unit.h"

#include "lang/template/env_file.h"
#include "lang/template/template.h"

#include <net/if.h>
#include <stdio.h>
#include <string.h>

static void list_interfaces(struct interface_addresses *out)
{
    static const char *const all[][2] = {
        {"lo", "127.0.0.1/8"},      {"docker0", "172.17.0.1/16"}, {"eth0", "fe80::1/64"},
        {"eth0", "fd00::5/64"},     {"eth0", "10.1.2.3/24"},      {"eth1", "8.8.4.4/30"},
        {"idle", "192.168.0.1/24"},
    };
    for (size_t i = 0; i < ARRAY_LEN(all); i++) {
        struct interface_address *one = vec_add(out);
        snprintf(one->name, sizeof one->name, "%s", all[i][0]);
        assert_true(cidr_parse(all[i][1], &one->address));
        one->flags = text_equal(one->name, "idle") ? 0 : IFF_UP | (i == 0 ? IFF_LOOPBACK : 0);
        one->has_default_route = text_equal(one->name, "eth0");
    }
}

/* The key "late" is awaited, and all others are absent. */
static struct template_answer look_up(void *context, const struct template_query *query)
{
    buf_printf(context, "%s ", query->subject);
    return (struct template_answer){strstr(query->subject, "late") ? ANSWER_PENDING : ANSWER_ABSENT};
}

/* The output, what is missing, or the error. Valid until the next call. */
static const char *outcome_of(const char *source, enum template_dialect dialect, struct buf *asked)
{
    static struct error outcome;
    AUTO(buf_clear) struct buf ignored = {0};
    struct template_host host = {asked ? asked : &ignored, .look_up = look_up,
                                 .list_interfaces = list_interfaces,
                                 .now = 1700000000 * SECOND + 120 * MILLISECOND};
    AUTO(template_result_clear) struct template_result result = {0};
    AUTO(free_template)
    struct template *template =
        template_parse(source, strlen(source), &(struct template_syntax){dialect}, &outcome);
    if (template && template_render(template, NULL, &host, &result, &outcome) == 0) {
        AUTO(free_text) char *missing = strlist_join(&result.missing, " ");
        error_set(&outcome, "%s%s", buf_text(&result.text), text_or_empty(missing));
    }
    return outcome.message;
}

static const char *outcome(const char *source)
{
    return outcome_of(source, TEMPLATE_FOR_TASKS, NULL);
}

TEST(errors_name_their_place_and_cause)
{
    static const char *const cases[][2] = {
        {"a\n é {{ if 1 }}", "line 2, column 4: this has no \"end\""},
        {"{{ end }}", "line 1, column 1: this \"end\" belongs to nothing"},
        {"{{ key “a” }}", "line 1, column 8: this is a curly quote"},
        {"{{ key 'abc' }}", "a string needs double quotes"},
        {"{{ .Data.db-password }}", "write index"},
        {"{{ $x }}", "$x is an undefined variable"},
        {"{{ default 1 2 }}", "did you mean \"sprig_default\"?"},
        {"{{ keyOrDefualt }}", "did you mean \"keyOrDefault\"?"},
        {"{{ regexMatch \"\\d\" \"\" }}", "unknown escape"},
        {"\r\n{{ 1 | toUpper }}", "line 2, column 8: toUpper: argument 1 must be a string, not an integer"},
        {"{{ indent 1 }}", "indent: takes 2 arguments, not 1"},
        {"{{ divide 0 1 }}", "division by zero"},
        {"{{ sockaddr \"GetAllInterfaces | attr `x`\" }}",
         "column 4: sockaddr: line 1, column 23: attr: an address"},
        {"{{ key \"../agent/self\" }}", "cannot hold \"..\""},
        {"{{ service \"web|well\" }}", "a filter lists"},
        {"{{ secret \"/\" }}", "needs a path"},
        {"{{ pkiCert \"a\" \"b\" }}", "argument 2 is not of the form"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_contains(outcome(cases[i][0]), cases[i][1]);
}

TEST(errors_do_not_quote_values)
{
    static const char *const functions[] = {"parseInt",     "parseJSON", "parseBool",
                                            "base64Decode", "add 1",     "loop"};
    for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
        AUTO(free_text) char *source = text_format("{{ \"hunter2!\" | %s }}", functions[i]);
        assert_contains(outcome(source), "line 1, column 17: ");
        assert_null(strstr(outcome(source), "hunter2"));
    }
}

TEST(later_go_and_looser_types_are_accepted)
{
    assert_string_equal(outcome("{{ range 3 }}{{ . }}{{ end }}{{ with 0 }}{{ else with 7 }}{{ . }}{{ end }}"),
                        "0127");
    assert_string_equal(outcome("{{ parseJSON `[\"a\", 1]` | join \",\" }}"), "a,1");
    assert_string_equal(
        outcome("{{ $i := 0 }}{{ $e := 0 }}{{ range $i, $e = loop 5 7 }}{{ end }}{{ $i }}{{ $e }}"), "16");
}

TEST(times_follow_the_layouts_of_go)
{
    assert_string_equal(outcome("{{ timestamp }} {{ timestamp `unix` }} {{ sprig_now }}"),
                        "2023-11-14T22:13:20Z 1700000000 2023-11-14 22:13:20.12 +0000 UTC");
    assert_string_equal(outcome("{{ timestamp `Monday Month January 2 002 3:4:5pm .000 .9999 06` }}"),
                        "Tuesday Month November 14 318 10:13:20pm .120 .12 23");
    assert_string_equal(outcome("{{ (sprig_dateModify `-24h` sprig_now).Day }}"), "13");
}

TEST(all_that_is_missing_is_found_in_one_pass_and_asked_once)
{
    AUTO(buf_clear) struct buf asked = {0};
    assert_string_equal(
        outcome_of("{{ key `a b@dc2` }}{{ key `a b@dc2` }}{{ keyOrDefault `late` `` }}{{ safeLs `d` }}"
                   "{{ keyExists `x` }}{{ index (service `v1.2.web~n`) 0 }}",
                   TEMPLATE_FOR_TASKS, &asked),
        "kv.block(a b@dc2) kv.get(late) kv.list(d)");
    assert_string_equal(asked.data, "/v1/kv/a%20b?dc=dc2 /v1/kv/late /v1/kv/d?recurse=true /v1/kv/x "
                                    "/v1/health/service/web?near=n&tag=v1.2 ");
}

TEST(addresses_are_chosen_as_by_go_sockaddr)
{
    static const char *const cases[][2] = {
        {"GetPrivateIP", "10.1.2.3"},
        {"GetPrivateIPs", "172.17.0.1 10.1.2.3 fd00::5"},
        {"GetPublicIP", "8.8.4.4"},
        {"GetInterfaceIP `eth0`", "10.1.2.3"},
        {"GetInterfaceIP `lo`", ""},
        {"GetDefaultInterfaces | exclude `flags` `link-local unicast` | join `string` ` `",
         "fd00::5/64 10.1.2.3/24"},
        {"GetPrivateInterfaces | include `network` `172.16.0.0/12` | attr `name`", "docker0"},
        {"GetAllInterfaces | include `name` `^eth` | include `type` `IPv4` | sort `-size` | limit 1 | attr "
         "`netmask`",
         "255.255.255.252"},
        {"GetAllInterfaces | include `rfc` `1918` | sort `address` | offset -1 | attr `broadcast`",
         "192.168.0.255"},
        {"GetAllInterfaces | unique `name` | join `name` `,`", "lo,docker0,eth0,eth1,idle"},
        {"GetPrivateInterfaces | math `network` `+1` | attr `address`", "10.1.2.1"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(free_text) char *source = text_format("{{ %s }}", cases[i][0]);
        assert_string_equal(outcome_of(source, TEMPLATE_FOR_ADDRESSES, NULL), cases[i][1]);
    }
}

#define DOUBLED "{{ $l := sprig_list 1.5 }}{{ range 60 }}{{ $l = sprig_list $l $l }}{{ end }}"
#define CYCLE "{{ $m := sprig_dict }}{{ $_ := sprig_set $m `m` $m }}"

TEST(runaway_templates_are_refused)
{
    static const char *const cases[] = {
        "{{ define `a` }}{{ template `a` }}{{ end }}{{ template `a` }}",
        "{{ define `a` }}{{ executeTemplate `a` }}{{ end }}{{ template `a` }}",
        "{{ define `a` }}{{ if lt . 99 }}{{ template `a` add . 1 }}{{ template `a` add . 1 }}{{ end }}{{ end "
        "}}"
        "{{ template `a` 0 }}",
        "{{ range 9223372036854775807 }}{{ end }}",
        "{{ loop 9223372036854775807 }}",
        "{{ $s := `x` }}{{ range 99 }}{{ $s = print $s $s }}{{ end }}",
        "{{ range 99999 }}{{ printf `%999999d` 1 }}{{ end }}",
        "{{ sprig_repeat 99999999999 `` }}",
        "{{ indent 99999999999 `a` }}",
        "{{ $s := sprig_repeat 99999 `ab` }}{{ replaceAll `a` $s $s }}",
        "{{ sprig_repeat 999999 `abcd` | split `` }}",
        "{{ sprig_uniq (loop 99999) }}",
        "{{ range 99999 }}{{ $_ := regexMatch `(a|b)*(a|b)*(a|b)*[cd]` `ababababababababababababababab` }}{{ "
        "end }}",
        "{{ range 9999 }}{{ key (print .) }}{{ end }}x",
        DOUBLED "{{ $l }}",
        DOUBLED "{{ toJSON $l }}",
        DOUBLED "{{ toYAML $l }}",
        DOUBLED "{{ sprig_deepCopy $l }}",
        DOUBLED "{{ sprig_deepEqual $l $l }}",
        CYCLE "{{ $m }}",
        CYCLE "{{ toTOML $m }}",
        CYCLE "{{ sprig_merge $m $m }}",
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        assert_contains(outcome(cases[i]), "limit");

    AUTO(buf_clear) struct buf nested = {0};
    buf_add_text(&nested, "{{");
    buf_add_repeated(&nested, '(', 100000);
    assert_contains(outcome(nested.data), "deeper than the limit of 128");
}

TEST(a_long_chain_of_conditions_is_not_nesting)
{
    AUTO(buf_clear) struct buf chain = {0};
    buf_add_text(&chain, "{{ if 0 }}");
    for (int i = 0; i < 5000; i++)
        buf_printf(&chain, "{{ else if eq 4000 %d }}%d", i, i);
    buf_add_text(&chain, "{{ end }}");
    assert_string_equal(outcome(chain.data), "4000");
}

TEST(an_environment_file_takes_any_saved_form_and_blames_a_line)
{
    const char *text = "\xef\xbb\xbf"
                       "A=1\r\n\tB.c = \" \\ud83d\\ude00 \" # note\r\nA=2";
    AUTO(strmap_clear) struct strmap variables = {0};
    struct error err;
    assert_int_equal(env_file_parse(text, strlen(text), &variables, &err), 0);
    assert_string_equal(strmap_get(&variables, "A"), "2");
    assert_string_equal(strmap_get(&variables, "B.c"), " 😀 ");

    static const char *const wrong[] = {"\nA",         "\nA-B=1",         "\n=1",    "\n1A=1", "\nA=\"x",
                                        "\nA=\"\\q\"", "\nA=\"\\u0000\"", "\nA=\"\\"};
    for (size_t i = 0; i < ARRAY_LEN(wrong); i++) {
        assert_int_equal(env_file_parse(wrong[i], strlen(wrong[i]), &variables, &err), -1);
        assert_contains(err.message, "line 2: ");
    }
}
