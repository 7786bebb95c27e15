# Scripts are embedded in ktr's pictures. Those of a folder share one scope, so names that are
# undefined or unused across files are left to TypeScript's checker (scripts/lint).
root: true
extends: eslint:recommended
env: {browser: true, es6: true}
parserOptions: {ecmaVersion: 2019}
rules:
  no-undef: off
  no-unused-vars: [error, {vars: local}]
  eqeqeq: error
  no-var: error
  prefer-const: error
  no-shadow: error
  semi: error
  quotes: [error, double, {avoidEscape: true}]
  indent: [error, tab]
  max-len: [error, {code: 100, tabWidth: 4}]
  # A name from a trace is text: nothing may turn it into markup or code.
  no-eval: error
  no-implied-eval: error
  no-new-func: error
  no-restricted-properties:
    - error
    - {property: innerHTML}
    - {property: outerHTML}
    - {property: insertAdjacentHTML}
    - {object: document, property: write}
