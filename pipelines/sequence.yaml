# Twelve months of temperature as component images and their curves.
version: 1
input: ../sample_scenes/climate_1999.nc
variable: tas
output_dir: ../out/sequence
stages:
  - sequence: {variables: pixels, components: 3, output: components.tif, curves: curves.csv}
