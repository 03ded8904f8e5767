project('greeter', 'c')
cc = meson.get_compiler('c')

flags = ['-DSIZEOF_LONG=@0@'.format(cc.sizeof('long'))]
foreach function : ['strlen', 'made_up']
  if cc.has_function(function)
    flags += '-DHAVE_' + function.to_upper()
  endif
endforeach

greet = library('greet', 'greet.c', c_args: flags, soversion: 1, install: true)
test('greets', executable('greeter', 'main.c', link_with: greet, install: true), args: 'world')
