project(
  'fastreg', 'c', 'cython',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)

install_subdir(
  'src/fastreg', install_dir: py.get_install_dir(),
  exclude_directories: ['_kernels'], exclude_files: ['nn/entries.pyx'],
)
py.extension_module('entries', 'src/fastreg/nn/entries.pyx', install: true, subdir: 'fastreg/nn')
subdir('src/fastreg/_kernels')
