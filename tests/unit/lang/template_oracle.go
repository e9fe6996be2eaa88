// Generates templates from a seed, and prints what Go's text/template makes of each, as one JSON document.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"os"
	"strconv"
	"strings"
	"text/template"
)

var data = map[string]any{
	"s": "héllo <w>", "empty": "", "i": 42, "neg": -7, "zero": 0, "f": 2.5, "big": 1e21, "t": true, "no": false,
	"null": nil, "list": []any{1, "two", 3.25, nil, []any{}, map[string]any{"s": "in"}}, "none": []any{},
	"m": map[string]any{"s": "x", "i": 1, "m": map[string]any{"i": 2}, "null": nil}, "nomap": map[string]any{},
}

func pick(choices ...string) string { return choices[rand.Intn(len(choices))] }

func oneIn(n int) bool { return rand.Intn(n) == 0 }

func several(least, most int, separator string, make func() string) string {
	parts := []string{}
	for n := least + rand.Intn(most-least+1); n > 0; n-- {
		parts = append(parts, make())
	}
	return strings.Join(parts, separator)
}

func integer() string {
	return pick("0", "1", "2", "3", "-1", "+5", "255", "0x1F", "0o17", "017", "0b101", "1_000", "'a'", `'\n'`, "'é'",
		"9223372036854775807", "-9223372036854775808", "128512", "$.i", "$.neg", "$.zero", `(index "abc" 1)`)
}

func float() string {
	if oneIn(3) {
		return strconv.FormatFloat(rand.NormFloat64()*float64(rand.Int63n(1<<uint(1+rand.Intn(40)))), 'e', -1, 64)
	}
	return pick("0.0", "1.5", "-0.25", ".5", "1e3", "1e6", "100000.0", "1e-5", "0.0001", "0x1p-2", "1e100", "5e-324",
		"123456789.125", "0.1", "2i", "1+2i", "$.f", "$.big")
}

func text() string {
	return pick(`""`, `"a"`, `"b c"`, `"é\u00a0☃"`, `"\t\n\x00\xff"`, "`raw\\n`", `"<a href='x'>&=\"\\"`, `"\101\U0001F600"`,
		`"s"`, `"m"`, `"}}"`, "$.s", "$.empty")
}

func collection() string { return pick("$.list", "$.m", "$.none", "$.nomap", "$.missing", "$.null", "$.m.m") }

func operand(depth int) string {
	switch rand.Intn(9) {
	case 0, 1:
		return integer()
	case 2:
		return float()
	case 3, 4:
		return text()
	case 5:
		return collection()
	case 6:
		return pick("true", "false", "nil", ".", "$x", "$y", "$x", ".s", ".i", ".m.i", ".missing.deeper", "$.null.x", "$y.s")
	}
	if depth == 0 {
		return pick("$.t", "$.no")
	}
	if oneIn(10) {
		return "(" + pipeline(depth-1) + ").s"
	}
	return "(" + pipeline(depth-1) + ")"
}

func directive() string {
	return pick("", "", "", "x=") + "%" + several(0, 2, "", func() string { return pick("+", "-", "#", " ", "0") }) +
		pick("", "", "", "1", "6", "12", "*", "[1]", "[2]*") + pick("", "", "", ".", ".0", ".2", ".10", ".*") +
		pick("", "", "", "", "", "", "", "[1]", "[3]", "[x]") +
		pick("v", "v", "v", "d", "d", "s", "s", "q", "x", "X", "o", "O", "b", "c", "U", "t", "e", "E", "f", "g", "G", "T", "%", "z")
}

func command(depth int) string {
	any := func() string { return operand(depth) }
	switch rand.Intn(12) {
	case 0, 1, 2:
		return `printf "` + several(1, 2, "|", directive) + `" ` + several(1, 3, " ", any)
	case 3:
		return pick("print", "println", "html", "js", "urlquery") + " " + several(0, 3, " ", any)
	case 4:
		return pick("and", "or") + " " + several(1, 3, " ", any)
	case 5:
		kind := []func() string{integer, integer, float, text, any}[rand.Intn(5)]
		return pick("eq", "ne", "lt", "le", "gt", "ge") + " " + kind() + " " + kind()
	case 6:
		return pick("not "+any(), "len "+text(), "len "+collection(), "eq "+several(1, 4, " ", integer), "len", "call "+any())
	case 7:
		return "index " + pick("$.list "+pick("0", "1", "3", "5", "6", `5 "s"`), "$.m "+text(), `$ "m" "m" "i"`, several(1, 2, " ", any))
	case 8:
		return "slice " + pick("$.list", text()) + " " + several(0, 3, " ", func() string { return pick("0", "1", "2", "6", "-1") })
	}
	return any()
}

func pipeline(depth int) string {
	result := command(depth)
	for oneIn(5) {
		result += pick("|", " | ") + pick("print", `printf "%v."`, "not", "html", "and 1", "or 0", "print 1", "len")
	}
	return result
}

func action(inside string) string {
	return pick("{{", "{{", "{{ ", "{{- ", "{{\n") + inside + pick("}}", "}}", " }}", " -}}", "\t\n -}}")
}

func block(opening string, depth int, inLoop bool) string {
	result := action(opening) + statements(depth-1, inLoop || strings.HasPrefix(opening, "range"))
	for strings.HasPrefix(opening, "if") && oneIn(3) {
		result += action("else if "+pipeline(1)) + statements(depth-1, inLoop)
	}
	if oneIn(2) {
		result += action("else") + statements(depth-1, false)
	}
	return result + action("end")
}

func statement(depth int, inLoop bool) string {
	choice := rand.Intn(14)
	switch {
	case choice < 3:
		return pick("text", " ", " \n\t", "é}}", "{", "\r\n", "-")
	case choice == 3:
		return action(pick("$x", "$y") + pick(" := ", " = ", ":=") + pipeline(1))
	case choice == 4:
		return pick("{{/* a }} comment */}}", "{{- /* b */ -}}", action(`template "t" `+pipeline(1)), action(`template "t"`))
	case choice == 5 && inLoop:
		return action("if "+pick(".", "true", "false")) + action(pick("break", "continue")) + action("end")
	case choice < 10 || depth == 0:
		return action(pipeline(2))
	case choice < 12:
		return block(pick("if ", "with ", "with $x := ", "if $y := ")+pipeline(1), depth, inLoop)
	}
	return block("range "+pick("", "$x := ", "$x, $y := ")+pick(collection(), collection(), collection(), text()), depth, inLoop)
}

func statements(depth int, inLoop bool) string {
	return several(0, 2, "", func() string { return statement(depth, inLoop) })
}

// Drops a byte or puts one in, which mostly breaks the syntax.
func damage(source string) string {
	runes := []rune(source)
	at := rand.Intn(len(runes))
	if oneIn(2) {
		return string(runes[:at]) + string(runes[at+1:])
	}
	return string(runes[:at]) + pick("(", ")", "|", ".", "$", "\"", "-", " ", ",", "=", "_", "'", "{{end}}", "{{else}}") + string(runes[at:])
}

type outcome struct {
	Source  string
	Strict  bool
	Verdict string // "rendered", "unparsable" or "failed"
	Output  []byte
}

func run(source string, strict bool) outcome {
	parsed, err := template.New("").Parse(source)
	if err != nil {
		return outcome{source, strict, "unparsable", nil}
	}
	if strict {
		parsed.Option("missingkey=error")
	}
	var out bytes.Buffer
	if err := parsed.Execute(&out, data); err != nil {
		return outcome{source, strict, "failed", nil}
	}
	return outcome{source, strict, "rendered", out.Bytes()}
}

func main() {
	seed, _ := strconv.ParseInt(os.Args[1], 10, 64)
	count, _ := strconv.Atoi(os.Args[2])
	rand.Seed(seed)
	cases := []outcome{}
	for len(cases) < count {
		body := statement(2, false) + statements(2, false)
		if oneIn(6) {
			body = damage(body)
		}
		prelude := pick(`{{define "t"}}<{{.}}{{$}}>{{end}}`, `{{block "t" 1}}[{{.}}]{{end}}`) + `{{$x := 1}}{{$y := .m}}`
		cases = append(cases, run(prelude+body, oneIn(8)))
	}
	if err := json.NewEncoder(os.Stdout).Encode(map[string]any{"Data": data, "Cases": cases}); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
