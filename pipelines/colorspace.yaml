# The red, green and blue bands in their own optimal colour space, and rebuilt from less.
version: 1
input: ../sample_scenes/olinda.tif
output_dir: ../out/colorspace
stages:
  - colorspace: {space: optimal, output: channels.tif}
  - colorspace: {space: optimal, keep: 1, output: from_one.tif}
  - colorspace: {space: optimal, keep: 2, output: from_two.tif}
