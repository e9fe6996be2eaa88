/* All variables, without their items. */
import { to } from "../core/addresses.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { icon } from "../parts/icons.js";
import { code, pageHead, when } from "../parts/layout.js";
import { empty, whole } from "../parts/states.js";
import {
  inChosenNamespace,
  listCard,
  namespaceChoice,
  namespaceColumn,
  pagedTable,
  searchBox,
} from "../parts/table.js";

/** @import {Page, Resource, Visit} from "../core/visit.js" */

/** @param {Visit} visit @param {Api.VariableStub[]} variables */
function list(visit, variables) {
  if (variables.length === 0)
    return listCard(
      null,
      empty("No variables yet", [
        "A variable holds secrets, encrypted. A job's templates can read the one at ",
        code("nomad/jobs/NAME"),
        ".",
      ]),
    );
  return listCard(
    [searchBox(visit, "Filter by path"), namespaceChoice(visit, variables)],
    pagedTable(
      visit,
      inChosenNamespace(visit, variables),
      (each) => `${each.Namespace}/${each.Path}`,
      (each) => [each.Path],
      [
        ["Path", (each) => h("a.name", { href: to.variable(each.Path, each.Namespace) }, each.Path)],
        namespaceColumn(variables),
        ["Changed", (each) => when(each.ModifyTime), "tight"],
      ],
    ),
  );
}

/** @param {Visit} visit @param {import("../routes.js").Target} target @returns {Page} */
export function variablesPage(visit, { id: prefix }) {
  visit.watch("*", ["Variable"]);
  /** @type {Resource<Api.VariableStub[]>} */
  const variables = visit.live(() => get("/v1/vars", { namespace: "*", prefix }));
  const actions = h("a.button.primary", { href: to.newVariable }, icon("plus"), "New variable");
  return {
    title: () => "Variables",
    view: () =>
      whole(variables, "the variables", (all) => [
        pageHead({ title: "Variables", actions }),
        list(visit, all),
      ]),
  };
}
