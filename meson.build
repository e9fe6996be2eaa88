# Sources are found by glob. The Makefile configures again when the list of files changes.
project('muster', 'c',
  version: '0.1.0',
  license: 'Apache-2.0',
  meson_version: '>= 1.0',
  default_options: [
    'c_std=gnu11', 'warning_level=2', 'werror=true', 'buildtype=debugoptimized',
    'b_pie=true', 'b_staticpic=false', 'b_asneeded=true',
  ])

cc = meson.get_compiler('c')
fs = import('fs')
root = meson.project_source_root()
build = meson.project_build_root()

# Paths are relative to the build directory, so that ccache shares objects between checkouts.
relative = ['realpath', '--relative-to']
up = run_command(relative, build, root, check: true).stdout().strip()
down = run_command(relative, root, build, check: true).stdout().strip()

add_project_arguments(
  '-D_GNU_SOURCE', '-DMUSTER_VERSION="@0@"'.format(meson.project_version()),
  '-iquote' + up / 'src', '-fdebug-prefix-map=@0@=@1@'.format(build, down),
  '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  '-Wno-missing-field-initializers',
  cc.get_id() == 'gcc' ? ['-Wno-format-truncation'] : [],
  language: 'c')

if get_option('b_sanitize') == 'none'
  add_project_arguments(
    '-fstack-protector-strong', '-ffunction-sections', '-fdata-sections',
    cc.get_supported_arguments('-fstack-clash-protection', '-fcf-protection'),
    get_option('optimization') == '0' ? [] : ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2'],
    language: 'c')
  add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', '-Wl,--gc-sections', language: 'c')
else
  # Line tables are all that a sanitizer's report needs, and they are much quicker to build.
  add_project_arguments('-fno-sanitize-recover=all', get_option('debug') ? [] : ['-g1'], language: 'c')
  if cc.get_id() == 'gcc'
    # As a shared library beside ASan, UBSan ignores log_path, and a daemon's report would be lost.
    add_project_link_arguments('-static-libasan', '-static-libubsan', language: 'c')
  endif
  if find_program('ld.lld', required: false).found()
    add_project_link_arguments('-fuse-ld=lld', language: 'c')
  endif
endif
if get_option('libfuzzer')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

libc = [dependency('threads'), cc.find_library('m')]
libraries = libc + [
  dependency('libevent_core'), dependency('libevent_openssl'), dependency('openssl'),
  dependency('sqlite3'), dependency('ldns'), dependency('libpcre2-8'), dependency('libnghttp2'),
  cc.find_library('http_parser'), cc.find_library('wslay'), dependency('yaml-0.1'), dependency('libcrypt'),
]
fetch_libraries = libraries + [dependency('libcurl'), dependency('libarchive')]
helper_libraries = {'keeper': libc, 'fetch': fetch_libraries, 'proxy': libraries}

sources = {'core': [], 'keeper': [], 'fetch': [], 'proxy': [], 'unit': [], 'sim': [], 'fuzz': [], 'ui': []}
foreach path : run_command('scripts/list-sources', check: true).stdout().split()
  folder = path.split('/')[1]
  part = ''
  if path.startswith('src/') and fs.name(path) != 'main.c'
    part = folder in helper_libraries ? folder : 'core'
  elif path.startswith('tests/sim/world/')
    part = 'sim'
  elif path.startswith('tests/unit/') or path.startswith('tests/sim/')
    part = 'unit'
  elif path.startswith('tests/fuzz/fuzz_')
    part = 'fuzz'
  elif path.startswith('ui/')
    part = 'ui'
  endif
  if part != ''
    sources += {part: sources[part] + [path]}
  endif
endforeach

sources += {'core': sources['core'] + [
  custom_target('ui_files.c', output: 'ui_files.c', input: sources['ui'],
    command: [find_program('python3'), files('scripts/embed_ui.py'), '@OUTPUT@', root / 'ui', '@INPUT@']),
]}

# A program takes from an archive only the objects that it calls, so the keeper stays libc-only.
archives = {}
foreach part, dependencies : helper_libraries + {'core': libraries}
  archives += {part: sources[part].length() == 0 ? [] : [
    static_library(part, sources[part], dependencies: dependencies, c_args: '-fPIE',
      implicit_include_directories: false),
  ]}
endforeach

if fs.exists('src/cli/main.c')
  executable('muster', 'src/cli/main.c', link_with: archives['core'], dependencies: libraries,
    implicit_include_directories: false)
endif
executable('write-manual', 'packaging/write_manual.c', link_with: archives['core'], dependencies: libraries,
  implicit_include_directories: false)
foreach helper, dependencies : helper_libraries
  main = 'src' / helper / 'main.c'
  if fs.exists(main)
    executable('muster-' + helper, main, link_with: archives[helper] + archives['core'],
      dependencies: dependencies, implicit_include_directories: false)
  endif
endforeach

# Static and unsanitized, so that it also runs inside stand-in container images.
executable('test-app', 'tests/e2e/app/app.c', dependencies: libc, link_args: ['-static', '-s'], pie: false,
  override_options: ['b_sanitize=none'], build_by_default: false)

# The simulation's clock, network, disk and drivers come first in the link, and so stand in for the archive's.
executable('sim', sources['sim'], 'tests/sim/fake_consul.c', link_with: archives['core'], dependencies: libraries,
  c_args: '-iquote' + up / 'tests', link_args: ['-Wl,--allow-multiple-definition', '-Wl,--wrap=realpath'],
  implicit_include_directories: false, build_by_default: false)

executable('simulated-nodes', 'bench/fleet/simulated_nodes.c', link_with: archives['core'],
  dependencies: libraries, implicit_include_directories: false, build_by_default: false)

if get_option('tests')
  under_test = {
    'link_with': archives['keeper'] + archives['fetch'] + archives['proxy'] + archives['core'],
    'c_args': '-iquote' + up / 'tests',
    'implicit_include_directories': false,
    'build_by_default': false,
  }
  executable('unit-tests', sources['unit'], dependencies: fetch_libraries + [dependency('cmocka')],
    kwargs: under_test)

  # Without libFuzzer, a target is linked to a main() that replays saved inputs.
  foreach path : sources['fuzz']
    executable(fs.stem(path), path, get_option('libfuzzer') ? [] : ['tests/fuzz/replay.c'],
      link_args: get_option('libfuzzer') ? ['-fsanitize=fuzzer'] : [],
      dependencies: fetch_libraries, kwargs: under_test)
  endforeach
endif
