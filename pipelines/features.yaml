# Describe square plots by the algebra of their chips.
version: 1
input: ../sample_scenes/olinda.tif
output_dir: ../out/features
stages:
  - features:
      objects: ../sample_scenes/plots.gpkg
      output: plots.gpkg
      basis_images: basis.tif
      chips: chips.tif
