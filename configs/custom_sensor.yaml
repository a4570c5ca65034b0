# A sensor that rspca has no table for: its bands in file order, in nm.
sensor:
  - {name: blue, wavelength: 485, fwhm: 70}
  - {name: green, wavelength: 560, fwhm: 80}
  - {name: red, wavelength: 660, fwhm: 60}
  - {name: nir, wavelength: 835, fwhm: 130}
  - {name: swir1, wavelength: 1650, fwhm: 200}
  - {name: swir2, wavelength: 2220, fwhm: 260}
