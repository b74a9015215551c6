// Read a JSON array of Cypher statements on stdin. Print the errors of each, as a JSON array.
const { readFileSync } = require("node:fs");
const { lintCypherQuery } = require("@neo4j-cypher/language-support");

const ERROR_SEVERITY = 1;

const errors = JSON.parse(readFileSync(0, "utf8")).map((statement) => {
  const names = [...statement.matchAll(/\$`?(\w+)/g)].map((match) => match[1]);
  const parameters = Object.fromEntries(names.map((name) => [name, null]));
  return lintCypherQuery(statement, { parameters, defaultLanguage: "CYPHER 5" })
    .diagnostics.filter((diagnostic) => diagnostic.severity === ERROR_SEVERITY)
    .map((diagnostic) => diagnostic.message);
});
console.log(JSON.stringify(errors));
