cc = meson.get_compiler('c')

# Nothing here lets the compiler reorder a sum or assume finite values: centring and the NaN checks rely on both.
common_args = cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno', '-ffp-contract=fast', '-Wno-unused-function')

# On Intel's Skylake family, a short loop runs slower if its jump straddles 32 bytes.
common_args += cc.get_supported_arguments('-Wa,-mbranches-within-32B-boundaries')

# GCC's unroll-and-jam turns the network's sparse product from vector code into scalar code, ten times slower.
network_args = cc.get_supported_arguments('-fno-loop-unroll-and-jam')

# Cython's own support code is built once, and each source is translated once, whatever the number of builds.
cython = [meson.get_compiler('cython').cmd_array(), '-3', '--fast-fail']
support = custom_target(output: 'support.c', command: [cython, '--generate-shared', '@OUTPUT@'])
py.extension_module('support', support, install: true, subdir: 'fastreg/_kernels')

checks = get_option('bounds_checks').to_string('True', 'False')
directives = 'wraparound=False,cdivision=True,auto_pickle=False,boundscheck=@0@,initializedcheck=@0@'.format(checks)
translated = {}
foreach source : ['core', 'network']
  translated += {
    source: custom_target(
      input: source + '.pyx', output: source + '.c', depfile: source + '.c.dep',
      command: [cython, '-M', '--shared', 'fastreg._kernels.support', '-X', directives, '@INPUT@', '-o', '@OUTPUT@'],
    ),
  }
endforeach

# Each module's source and its own flags. The network is written once, in a type `real` that is chosen here.
modules = {
  'core': ['core', ['-DSINGLE=0']],
  'network_float32': ['network', network_args + ['-DSINGLE=1']],
  'network_float64': ['network', network_args + ['-DSINGLE=0']],
}

builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and cc.has_argument('-march=x86-64-v4')
  builds += {'v3': ['-march=x86-64-v3'], 'v4': ['-march=x86-64-v4', '-mprefer-vector-width=512']}
endif

foreach name, march : builds
  foreach module, recipe : name in get_option('builds') ? modules : {}
    py.extension_module(
      module + '_' + name, translated[recipe[0]],
      c_args: common_args + march + recipe[1] + '-DPyInit_@0@=PyInit_@1@_@2@'.format(recipe[0], module, name),
      dependencies: cc.find_library('m', required: false),
      install: true,
      subdir: 'fastreg/_kernels',
    )
  endforeach
endforeach

py.extension_module('cpu', 'cpu.pyx', install: true, subdir: 'fastreg/_kernels')
py.install_sources('__init__.py', 'core.pyi', 'cpu.pyi', 'network.pyi', subdir: 'fastreg/_kernels')
