{{ range service "web|any" }}{{ .ID }} {{ .Name }} {{ .Address }}:{{ .Port }} {{ .Status }} {{ .Tags }} {{ .Node }}
  {{ .ServiceMeta | toJSON }} {{ .ServiceTaggedAddresses | toJSON }} {{ .Weights }} {{ len .Checks }}
{{ end }}{{ len (service "web") }} {{ len (service "b.web") }} {{ len (service "web" "critical,warning") }} {{ service "no" }}
{{ services | toJSON }} {{ nodes | toJSON }} {{ datacenters }} {{ node | toJSON }}
{{ range $tag, $all := service "web|any" | byTag }}{{ $tag }}={{ len $all }} {{ end }}
{{ range $k, $all := service "web|any" | byMeta "m|int,x" }}{{ $k }}={{ len $all }} {{ end }}
{{ range service "web|any" }}[{{ .ServiceMeta.no }}{{ .NodeMeta.no | toUpper }}] {{ eq .ServiceMeta.m "" }} {{ end }}
{{ with service "web|any" | byTag }}{{ len .no }} {{ len (index . "no") }} {{ .no }} {{ toJSON .no }}{{ end }}
{{ with nomadVar "nomad/jobs" }}{{ if .no }}item{{ end }} {{ if .no.Value }}value{{ end }}{{ end }}
{{ range service "web|any" }}[{{ .ServiceTaggedAddresses.no.Address }}]{{ end }} {{ len (tree "app/" | byKey).no }}
{{ ls "app" | toJSON }} {{ range tree "app/" }}{{ .Key }}={{ .Value }} {{ end }} {{ tree "app/" | byKey | toJSON }}
{{ with tree "app/" | explode }}{{ toYAML . }} {{ toTOML . }} {{ toJSONPretty . }} {{ .b.c }} {{ .no }}{{ end }}
[{{ key "empty" }}] {{ keyExists "empty" }} {{ keyExists "no" }} {{ keyOrDefault "empty" "d" }} {{ key "/app/a" }}
{{ with nomadVar "nomad/jobs" }}{{ . }} {{ .a }} {{ .a.Value }} {{ .a.Key }} {{ .Keys }} {{ .Values }} {{ .Tuples }}
  {{ toJSON . }} {{ .Metadata.Path }} {{ .Parent.Items.b }} [{{ .no }}] {{ printf "%q" .b }}{{ end }}
{{ nomadVarList }} {{ nomadVarExists "nomad/jobs" }} {{ nomadVarExists "other" }} {{ nomadService "no" }} {{ nomadServices }}
{{ env "NOMAD_TASK_NAME" }} {{ env "attr.kernel.name" }} [{{ env "no" }}] {{ envOrDefault "no" "d" }} {{ .x }}
{{ add 1 2 }} {{ 7 | subtract 2 }} {{ multiply 1.5 3 }} {{ 7 | divide 2 }} {{ 7 | divide 2.0 }} {{ 7 | modulo 4 }}
{{ minimum 1 2.5 }} {{ maximum 3 (parseUint "9") }} {{ parseInt "-4" }} {{ parseFloat "1e7" }} {{ parseBool "T" }}
{{ range loop 2 5 }}{{ . }}{{ end }} {{ "a\n\nb" | indent 2 }} {{ " a b " | split " " | join "+" }} {{ "it's x_y a.b c-d e:f" | toTitle }} {{ sprig_title "it's a.b" }}
{{ "é" | toUpper }} {{ trim "-" "-a-" }} {{ trimPrefix "a" "ab" }} {{ trimSuffix "b" "ab" }} {{ trimSpace " a\n" }}
{{ replaceAll "" "-" "aé" }} {{ regexReplaceAll "(a+)b" "${1}_" "aab ab" }} {{ regexMatch `^\d+$` "12" }}
{{ splitToMap "," ":" "a:1,b:2" }} {{ in "abc" "b" }} {{ contains 2 (sprig_list 1 2) }} {{ containsAny (sprig_list "x" "b") (split "," "a,b") }}
{{ base64Encode "a?>>" }} {{ base64URLEncode "a?>>" }} {{ base64Decode "w6k=" }} {{ md5sum "a" }} {{ sha256Hex "a" }}
{{ $d := parseJSON `{"a":[1,2.5,1e21,1e-7,null,true,"","yes","1.0","a: b","x\ny",[],{},"<é>"],"a10":1,"a9":{"z":1000000}}` }}
{{ $d }} {{ toJSON $d }} {{ toUnescapedJSON $d }} {{ toYAML $d }}
{{ parseJSON `{"a":[1,2.5],"k y":"x\n","t":[{"x":1},{"x":2}],"m":{"n":{"o":1},"p":true},"z":null}` | toTOML }}
{{ parseYAML "a: [1, 2.5, yes, ~, 0x10, 010, 2001-01-01]\nb: &x {c: d}\ne: *x" }}
{{ mergeMap (parseJSON `{"a":1,"c":{"x":1}}`) (parseJSON `{"a":2,"b":2,"c":{"y":1}}`) }}
{{ scratch.Set "a" 1 }}{{ scratch.SetX "a" 2 }}{{ scratch.MapSet "m" "k/j" 1 }}{{ scratch.Get "a" }} {{ scratch.Get "m" | explodeMap }} {{ scratch.MapValues "m" }}
{{ define "t" }}<{{ . }}>{{ end }}{{ executeTemplate "t" 4 | toUpper }} {{ timestamp "2006 Jan MST -07:00" }}
{{ sockaddr "GetAllInterfaces | include `type` `IPv4` | math `network` `-2` | attr `address`" }} [{{ sockaddr "GetPrivateIP" }}]
{{ sockaddr "GetAllInterfaces | sort `-type` | join `string` `,`" }} {{ sockaddr "GetInterfaceIPs `lo`" }}
{{ sprig_default "d" "" }} {{ sprig_coalesce 0 "" "c" }} {{ sprig_ternary "y" "n" false }} {{ sprig_empty 0 }} {{ sprig_quote "a\"" 1 }}
{{ sprig_squote "a" }} {{ sprig_cat "a" 1 }} {{ sprig_nindent 2 "a\n\nb" }} {{ sprig_trunc -2 "abc" }} {{ sprig_substr 1 3 "abcd" }}
{{ sprig_abbrev 5 "abcdefg" }} {{ sprig_repeat 2 "ab" }} {{ sprig_nospace "a b" }} {{ sprig_snakecase "HTTPServerName" }}
{{ sprig_camelcase "a_bc" }} {{ sprig_kebabcase "FirstName" }} {{ sprig_split ":" "a:b" }} {{ sprig_splitn ":" 2 "a:b:c" }} {{ sprig_splitList ":" "a::" }}
{{ sprig_contains "b" "abc" }} {{ sprig_hasPrefix "a" "ab" }} {{ sprig_trimAll "$" "$a$" }} {{ sprig_base "/a/b.c" }} {{ sprig_dir "/a/b" }} {{ sprig_ext "a.b.c" }}
{{ sprig_regexFind `\d+` "a12b3" }} {{ sprig_regexFindAll `\d` "a12b3" -1 }} {{ sprig_regexSplit `,+` "a,,b," -1 }} {{ sprig_regexReplaceAllLiteral "a" "ab" "$1" }}
{{ sprig_add 1 "2" 3.9 }} {{ sprig_sub 1 2 }} {{ sprig_div 7 2 }} {{ sprig_max 1 5 }} {{ sprig_addf 0.1 0.2 }} {{ sprig_round 2.567 2 }} {{ sprig_ceil 1.2 }}
{{ sprig_atoi "x" }} {{ sprig_int "0x10" }} {{ sprig_float64 "1.5" }} {{ sprig_until 3 }} {{ sprig_untilStep 5 0 -2 }} {{ sprig_seq 2 4 }}
{{ $l := sprig_list 3 1 "a" 1 "" }}{{ sprig_first $l }} {{ sprig_rest $l }} {{ sprig_initial $l }} {{ sprig_uniq $l }} {{ sprig_without $l 1 }} {{ sprig_compact $l }}
{{ sprig_mustAppend $l 9 }} {{ sprig_prepend $l 0 }} {{ sprig_reverse $l }} {{ sprig_sortAlpha $l }} {{ sprig_has "a" $l }} {{ sprig_join "," $l }} {{ sprig_slice $l 1 3 }}
{{ $m := sprig_dict "a" 1 "n" (sprig_dict "x" 2) }}{{ $_ := sprig_set $m "b" 3 }}{{ sprig_keys $m | sprig_sortAlpha }} {{ sprig_pick $m "a" }} {{ sprig_omit $m "a" }}
{{ sprig_dig "n" "x" 0 $m }} {{ sprig_hasKey $m "z" }} {{ sprig_pluck "a" $m $m }} {{ sprig_mergeOverwrite (sprig_deepCopy $m) (sprig_dict "a" 5) }} {{ sprig_toPrettyJson $m }}
{{ sprig_kindOf $m }} {{ sprig_kindIs "slice" $l }} {{ sprig_typeOf 1.5 }} {{ sprig_b64enc "a" }} {{ sprig_sha1sum "a" }} {{ sprig_date "Mon, 02 Jan 2006 3:04PM" 86400 }}
