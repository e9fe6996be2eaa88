#include "model/acl_policy.h"
#include "unit/unit.h"

static struct rights *rights_of(const char *first, const char *second)
{
    AUTO(grant_clear) struct grant grant = {0};
    strmap_set(&grant.policies, "first", first);
    strmap_set(&grant.policies, "second", second);
    return rights_new(&grant);
}

static bool may_submit(const struct rights *rights, const char *namespace)
{
    return rights_allow(rights, RULE_NAMESPACE, namespace, CAN_SUBMIT_JOB);
}

TEST(only_the_closest_rule_counts)
{
    AUTO(unref_record)
    struct rights *rights = rights_of("namespace \"*\" { policy = \"write\" }\n"
                                      "namespace \"*-web\" { policy = \"deny\" }\n"
                                      "namespace \"dev-web*\" { policy = \"deny\" }\n",
                                      "namespace \"dev-web\" { policy = \"write\" }\n"
                                      "namespace \"audit\" { policy = \"read\" }\n");
    assert_true(may_submit(rights, "production"));
    assert_false(may_submit(rights, "production-web"));
    assert_true(may_submit(rights, "dev-web"));
    assert_false(may_submit(rights, "dev-web2"));
    assert_false(may_submit(rights, "audit"));
    assert_true(rights_allow(rights, RULE_NAMESPACE, "audit", CAN_READ_JOB));
    assert_false(rights_allow(rights, RULE_NAMESPACE, "production", CAN_EXEC_ON_NODE));
    assert_false(rights_allow(rights, RULE_NODE, NULL, CAN_READ));
    assert_false(rights_allow_variable(rights, "production", "a", CAN_READ));
}

TEST(deny_wins_in_either_order)
{
    static const char *const texts[] = {
        "namespace \"a\" { policy = \"write\" }\nnamespace \"x*\" { policy = \"write\" }\nnode { policy = "
        "\"write\" }",
        "namespace \"a\" { policy = \"deny\" }\nnamespace \"*y\" { policy = \"deny\" }\nnode { policy = "
        "\"deny\" }",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        AUTO(unref_record) struct rights *rights = rights_of(texts[i], texts[1 - i]);
        assert_false(may_submit(rights, "a"));
        assert_false(may_submit(rights, "xy"));
        assert_true(may_submit(rights, "xz"));
        assert_false(rights_allow(rights, RULE_NODE, NULL, CAN_READ));
    }
}

TEST(json_says_the_same_as_hcl)
{
    static const char *const texts[] = {
        "namespace \"dev\" {\n policy = \"read\"\n capabilities = [\"submit-job\"]\n variables {\n"
        "  path \"system/*\" { capabilities = [\"read\"] }\n }\n}\n"
        "host_volume \"d*\" { policy = \"read\" }\nnode_pool \"p\" { capabilities = [\"write\"] }\n",
        "{\"namespace\": {\"dev\": {\"policy\": \"read\", \"capabilities\": [\"submit-job\"],"
        " \"variables\": {\"path\": {\"system/*\": {\"capabilities\": [\"read\"]}}}}},"
        " \"host_volume\": [{\"d*\": {\"policy\": \"read\"}}], \"node_pool\": {\"p\": {\"capabilities\": "
        "[\"write\"]}}}",
    };
    for (size_t i = 0; i < ARRAY_LEN(texts); i++) {
        AUTO(unref_record) struct rights *rights = rights_of(texts[i], "");
        assert_true(may_submit(rights, "dev"));
        assert_true(rights_allow(rights, RULE_NAMESPACE, "dev", CAN_LIST_JOBS));
        assert_false(rights_allow(rights, RULE_NAMESPACE, "dev", CAN_READ_LOGS));
        assert_true(rights_allow_variable(rights, "dev", "system/", CAN_LIST));
        assert_false(rights_allow_variable(rights, "dev", "system", CAN_READ));
        assert_false(rights_allow_variable(rights, "dev", "system/a", CAN_WRITE));
        assert_false(rights_allow_variable(rights, "prod", "system/a", CAN_READ));
        assert_true(rights_allow(rights, RULE_HOST_VOLUME, "disk", CAN_READ));
        assert_false(rights_allow(rights, RULE_HOST_VOLUME, "disk", CAN_WRITE));
        assert_true(rights_allow(rights, RULE_NODE_POOL, "p", CAN_WRITE));
        assert_false(rights_allow(rights, RULE_NODE_POOL, "p", CAN_READ | CAN_DELETE));
    }
}

TEST(a_denied_namespace_has_no_variables)
{
    AUTO(unref_record)
    struct rights *rights =
        rights_of("namespace \"*\" { variables { path \"*\" { capabilities = [\"read\"] } } }",
                  "namespace \"prod\" { policy = \"deny\" }");
    assert_true(rights_allow_variable(rights, "dev", "a", CAN_READ));
    assert_false(rights_allow_variable(rights, "prod", "a", CAN_READ));
    assert_true(rights_reach_namespace(rights, "dev"));
    assert_false(rights_reach_namespace(rights, "prod"));
}

TEST(one_unreadable_policy_voids_the_others)
{
    AUTO(unref_record)
    struct rights *rights =
        rights_of("namespace \"*\" { policy = \"write\" }", "later_rule { policy = \"deny\" }");
    assert_false(may_submit(rights, "default"));
}

TEST(mistakes_are_named_with_their_place)
{
    static const char *const cases[][2] = {
        {"namespce \"a\" {}", "p:1:1: error: unknown rule \"namespce\"; did you mean \"namespace\"?"},
        {"namespace { policy = \"read\" }", "takes one label"},
        {"namespace \"a\" { capabilities = [\"read-jobs\"] }", "not \"read-jobs\""},
        {"node { capabilities = [\"read\"] }", "a node rule has no \"capabilities\""},
        {"path \"a\" { capabilities = [\"read\"] }", "unknown rule \"path\""},
        {"namespace \"a\" { variables { node {} } }", "unknown rule \"node\""},
        {"namespace \"a\" { variables { path \"/a\" {} } }", "would never apply"},
        {"policy = \"write\"", "must be inside a rule"},
        {"node {", "p:1:"},
    };
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        AUTO(rules_clear) struct rules rules = {0};
        AUTO(diagnostics_clear) struct diagnostics problems = {0};
        AUTO(buf_clear) struct buf report = {0};
        assert_int_equal(acl_policy_parse("p", cases[i][0], &rules, &problems), -1);
        diagnostics_render(&problems, SEVERITY_ERROR, &report);
        assert_contains(buf_text(&report), cases[i][1]);
    }
}
