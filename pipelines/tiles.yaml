# A batch with one model across its scenes, so that their colours match.
version: 1
inputs: ../sample_scenes/tiles/*.tif
shared_model: true
output_dir: ../out/tiles
stages:
  - detect
  - inpaint
  - group_pca
  - refine
  - composite: {output: "{name}.tif"}
