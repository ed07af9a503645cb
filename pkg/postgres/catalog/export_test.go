package catalog

var OfTheRowAlone = ofTheRowAlone
