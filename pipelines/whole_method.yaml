# Every step of the method, each with its output.
version: 1
extends: [../configs/laptop.yaml, ../configs/custom_sensor.yaml]
input: ../sample_scenes/olinda.tif
output_dir: ../out/whole_method
stages:
  - detect: {impulses: impulses.gpkg}
  - inpaint: {output: clean.tif}
  - group_pca: {ir: [nir, swir1, swir2], visible: [green, red], uv: [blue]}
  - refine
  - augment: {basis: laplacian}
  - composite: {output: composite.tif, cog: true}
  - reconstruct: {output: rebuilt.tif}
  - spectrum: {at: [291000, 9118000], output: spectrum.png}
save_model: model.json
report: report.html
