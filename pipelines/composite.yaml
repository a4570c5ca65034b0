# The main job: remove impulses, then show all bands in one picture.
version: 1
input: ../sample_scenes/olinda.tif
output_dir: ../out/composite
stages:
  - detect
  - inpaint
  - group_pca
  - refine
  - composite: {output: composite.tif}
report: report.html
