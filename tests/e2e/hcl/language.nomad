# Every kind of expression and most functions, in no layout at all. It is parsed and formatted, never run.
variable "ports" {
type = list(object({number=number,tags=set(string)}))
default=[{number="1",tags=[2,1,1],dropped=3}]
validation {
condition=length(var.ports)>0
error_message="Give a port."
}
}
variable "none" {
type=list(string) # a comment
default=[] // another
}
variable "unset" {
type=string
default=null
}
variables { short = {a=1} }
locals {
first=local.second /* not yet declared */
second=local.third+1
again=1
}
locals {
third=1
again=2
}
job "language" {
dynamic "group" {
for_each={b=2,a=1}
iterator=each
labels=["made-${each.key}"]
content {
count=each.value
dynamic "task" {
for_each=setunion(["y","x"])
labels=[task.key]
content { driver="${each.key}${task.value}" }
}
}
}
group "g" {
task "t" {
driver="raw_exec"
config {
a "b" "c" { d = 1 }
a "e" {
f={g={h=1}}
i=null
}
absent=null
é日本=1
case1="${ NOMAD_x }a${~ node.class ~} b"
case2=a . b[0]["c"]
case3=["${ a }", (b), {k = c, d = 1, (e) = 2, "${f}" = 3}, "${ true ? a.b : c }", "${a.0}", "${	a	}", "${ a
 }", "${NOMAD_ADDR_a-b}", "${env["a.b"]}", "${meta.é}"]
case4=[true ? 1 : "a", true ? [1] : ["a","b"], true ? {a=1} : {b="x"}, true ? 1 : local.nope, true ? null : 1, false ? [] : [1,"a"], true ? [{a=1}] : [], true ? {} : {a=[1]}]
case5=true ? [{a=1},{b="x"}] : []
case6={a={b=1}, c=null}
case7=<<-E
    a

  ${"b"}
      c
  %{ if true ~}
  d
  %{~ endif }
 E
case8=<<E
a  
  %{~ if true ~}  
  
  d
%{ endif }
E
case9=<<-E
    %{ for i, x in ["a","b"] ~}
    - ${i}: ${x}
    %{ endfor ~}
    E
case10=<<-E
	a
	  b $${x} %%{y} \n $ % ${z}
  
		c
	E
case11=<<-E
  a ${1}
${2}
  E
case12=<<-E
  $$a
  $${b}
   %a 
  E
case13=<<E
${<<F
x
F
}E
E
case14=<<E
E
case15=[<<E
a
E
, upper(<<F
b
F
)]
case16="$${a} $$${b} $$$${c} %%%{d} $ % $$ $${~ a $%{if true}x%{endif} %${1}"
case17="a ${~ "b" ~} c %{~ if false ~} d %{~ else ~} e %{~ endif ~} f"
case18="%{ for k,v in {b=1,a=2} }${k}=${v},%{ endfor }"
case19="%{ if true }${1}%{ endif }"
case20="${""}${1}"
case21={for k,v in ["a","a"]: v => k... if k < 5}
case22=[for k,v in setunion(["b","a"],[1]): "${k}${v}"]
case23=[for x,x in [1]: x]
case24={1 = 1, true = 2, null = 3, "a b" : 4, a-b = 5}
case25=[try(NOMAD_X, 1), can(a.b), try(var.x, 2), can([][0]), try({a=1}.b, null, 1)]
case26=[convert(["a",1],list(string)), convert("1",bool), convert({a=1},map(string)), convert([2,1,2],set(number)), convert(1.0,string)]
case27=[chunklist([1,2,3],2), chunklist([1],0), chunklist([],0), compact(["a","",1]), distinct([1,"1",2]), flatten([[1,[2]],{a=[1]}]), range(3), range(1,2,0.25), range(3,0), range(0), setproduct(["a","b"],[1,2]), setintersection(["a",1],[1]), slice([1,2],1,2), sort([10,9]), zipmap(["a","a"],[1,2]), contains([1],"1"), reverse("abc"), max([1,2]...), coalescelist([],[1]), merge(), merge(null,{a=1}), element([1,2],3), values({b=1,a="x"})]
case28=compact(["a",null])
case29=flatten([null,[1]])
case30=setunion([{a=2},{a=1},{a=3}])
case31=setunion([true,false])
case32=[formatlist("%s-%d",["a","b"],1), formatlist("a"), formatlist("%s",[]), format("%08.3f|%-8d|%+.2e|%5s|%.3g|%x|%q|%-05d|%3v", -3.14159, 5, 1234.5, "é", 1234.5, 1e20, 1, 5, null)]
case33=format("%v %v %v %#v %v %v|%5s|%-5s|%05d|%+d|%x|%X|%o|%b|%e|%g|%q|%t|%.2s|%5.1f|% d|%v|%v|%#x|%05s|%5t|%5v|%.3d", "a", 1.5, [1,"a"], "a", {a=1}, true, "é", "a", -42, 1, -255, 255, 8, 5, 12345.678, 1e21, "a\"<", "true", "héllo", 1.25, 3, 1e21, null, 255, "a", true, 1, 5)
case34=format("%v %v %v %g %g %f %G %v %v", 1000000, 123456789, 0.00001, 1234567, 0.5, 1.5, 1e-7, 0, 100000)
case35=yamlencode({a="b",c=[1,2,{d=[],e={}}],f={g=null,h=true,i=[[1,2],[3]]},j="l1\nl2\n",k="l1\nl2",l="",m=1.5,n=" a\nb",o="a \nb",p="é\t\"😀\u0001",q="a\n\n", r="\n", s="\na\n\nb"})
case36=[yamlencode("a"),yamlencode(1),yamlencode(null),yamlencode([]),yamlencode("a\nb\n"),yamlencode({a="x\n\n"})]
case37=yamlencode({a="word word word word word word word word word word word word word word word word word word  word word word word word word word word word word word word word word word word word word word word word word word", b=[{"k\nk"=1}]})
case38=yamldecode("a: &x {b: 1}\nc:\n  <<: *x\n  d: 2\n1: 2\ntrue: 3\ne:\nf: |\n  x\ng: >\n  y\n  z\n")
case39=yamldecode("---\n")
case40=[formatdate("YYYY YY MMMM MMM MM M DD D EEEE EEE hh h HH H AA aa mm m ss s ZZZZZ ZZZZ ZZZ Z 'a''b' ''", "2018-01-02T00:02:01.5-08:00"), timeadd("2018-01-02T00:02:01.5-08:00", "1h0.6s"), timeadd("2999-03-01T00:00:00Z","-0.5s")]
case41=[title("hello wor-ld o'neil a_b é1a"), substr("héllo",-3,-1), substr("hello",1,0), substr("hello", 10, 2), substr("hello",-10,2), indent(2,"a\nb\n"), chomp("a\r\n\n\r"), replace("abc","","-"), replace("a/b/","/b/","x"), replace("aa","a","b"), replace("","","x"), split("","aé"), split(",",""), split(",","a,"), split("",""), trim("?!é!?","!?"), trim("??","?"), urlencode("a b~*/é"), join(",",["a"],[1,true]), signum(-2), log(8,2), pow(2,0.5), parseint("Zz",62), parseint("-ff",16), upper("ßéж"), strlen("👨‍👩‍👧🇩🇪🇫🇷\r\nकि"), "${pow(2,0.5)} ${log(1000,10)}", floor(0.29*100), ceil(1.1*10), floor(100/3*3), 0.1+0.2==0.3]
case42=[regex_replace("abc","","-"), regex_replace("abc","b*","-"), regex_replace("a1","(?P<n>\\d)","$${n}$n$1x$$$"), regex_replace("a\nb\n","(?m)$","!"), regex_replace("Éa","(?i)é|\\pL","."), regex_replace("a\n","a$","x"), regex_replace("a.b","[[:punct:]]","\\")]
case43=[cidrhost("10.0.0.5/24",-1), cidrhost("fd00::/64",34), cidrsubnet("10.0.0.0/8",8,2), cidrsubnets("10.1.0.0/16",4,4,8,4), cidrnetmask("10.0.0.0/12"), try(cidrnetmask("fd00::/64"),"-"), try(cidrsubnet("fd00::/16",40,1),"-"), try(cidrsubnet("10.0.0.0/8",0,0),"-"), try(cidrsubnets("10.0.0.0/8"),"-"), try(cidrsubnets("10.0.0.0/8",0),"-"),try(cidrhost("010.0.0.0/8",1),"-"), try(cidrsubnets("10.0.0.0/8",1,1,1),"-"), try(cidrhost("10.0.0.0",0),"-")]
case44=[csvdecode("a,b\r\n1,\"x\"\"\ny\"\n\n2,3"), try(csvdecode(""),"-"), try(csvdecode("a,a"),"-"), try(csvdecode("a\nb\"c"),"-"),try(base64decode("aGk"),"-"), try(length("abc"),"-"), try(lookup({a=1},"b"),"-"), try(element([1,2],-1),"-"), try(signum(1.5),"-"), try(5%0,"-"), csvdecode("a,b\n,\n")]
case45=[uuidv5("dns","a"), md5("a"), sha1("é"), sha256(""), sha512("a")]
case46=(1 +
2)
case47=[1e3, 1.0, 1e30, 9007199254740993, 5%3, -5%3, 5.5%2, 0.1+0.2, 1/3, 1-2-3, 2*3+4*5, 1+2*3 < 8 == true, - -1, !true || !false && true]
case48="${1e30} ${1e-7} ${0.5} ${1.50} ${0022} ${10/4} ${18446744073709551615}"
case49=[[{a=[1]},{a=[2]}].*.a[0], [{a=[1]},{a=[2]}][*].a[0], null[*], 1[*], [{a=[{b=1}]}][*].a[*].b, {a=1}[*].a, [[1],[2]].*.0]
case50=[var.ports, var.ports == [], var["none"], false ? var.none : [1], false ? var.unset : 1, coalesce(var.unset, 1), var.short, local.first, local.again]
case51=[abs(-2.5), ceil(-1.5), floor(-1.5), min(3, "2"), lower("ÉA"), strrev("añb"), trimprefix("aab", "a"), trimsuffix("abb", "b"), trimspace("\u00a0a \n")]
case52=[base64encode("é?>"), base64decode("w6k/Pg=="), index(["a", "b"], 1), keys({b = 1, a = 2}), length([1]), lookup({a = 1}, "b", 2), concat([1], ["a"]), coalesce("", "b")]
case53=[jsonencode({a="<>&é\u2028\u0001\t",b=[1.5,1e30,null]}), jsondecode("{\"a\":[1,2.5,null]}"), jsonencode(null)]
case54=yamldecode("[yes, No, on, y, ~, Null, 0x1f, 0o17, 017, 1_000, 1e3, .5, +1, 2001-01-01, 2001-12-14t21:59:43.10-05:00, '1', !!str 1, !!binary aGk=, 0b11, 1:30, 1.2.3]")
case55=[basename(""), basename("/"), basename("a/b/"), dirname("a"), dirname("/a/b/"), pathexpand("~/a/../b"), abspath("d/../x/")]
}
}
}
}
