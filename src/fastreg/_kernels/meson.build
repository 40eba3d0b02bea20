cc = meson.get_compiler('c')

# Nothing here lets the compiler reorder a sum or assume finite values: centring and the NaN checks rely on both.
float_args = cc.get_supported_arguments('-fno-trapping-math', '-fno-math-errno', '-ffp-contract=fast')

modules = ['core']
builds = {'baseline': []}
if host_machine.cpu_family() == 'x86_64' and cc.has_argument('-march=x86-64-v4')
  builds += {'v3': ['-march=x86-64-v3'], 'v4': ['-march=x86-64-v4', '-mprefer-vector-width=512']}
endif

foreach name, march : builds
  foreach module : name in get_option('builds') ? modules : []
    py.extension_module(
      module + '_' + name, module + '.pyx',
      cython_args: ['--module-name', 'fastreg._kernels.' + module + '_' + name],
      c_args: float_args + march,
      dependencies: cc.find_library('m', required: false),
      install: true,
      subdir: 'fastreg/_kernels',
    )
  endforeach
endforeach

py.extension_module('cpu', 'cpu.pyx', install: true, subdir: 'fastreg/_kernels')
py.install_sources('__init__.py', 'cpu.pyi', subdir: 'fastreg/_kernels')
foreach module : modules
  py.install_sources(module + '.pyi', subdir: 'fastreg/_kernels')
endforeach
